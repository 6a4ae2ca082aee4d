#include "workspaces/slab.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"
#include "tidemark/workspace.hpp"

namespace tidemark::detail {
namespace {

/// Keeps the latest sync point of each timeline.
void add_use(std::vector<SyncPoint>& uses, SyncPoint use) {
  const auto earlier = std::ranges::find(uses, use.timeline, &SyncPoint::timeline);
  if (earlier != uses.end()) {
    earlier->epoch = std::max(earlier->epoch, use.epoch);
  } else {
    uses.push_back(use);
  }
}

AllocationOptions slab_options(Side side, Label label, std::source_location where) {
  return {label, slab_kind(side), WorkspaceScope::max_alignment, where};
}

}  // namespace

Slab::Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label,
           std::source_location where)
    : Slab{core, side, size, timeline, label, core.mover.allocate(size, timeline, slab_options(side, label, where))} {}

std::unique_ptr<Slab> Slab::if_room(Core& core, Side side, std::size_t size, const StreamTimeline& timeline,
                                    Label label, std::source_location where) {
  void* block = core.allocator.allocate(size, timeline, slab_options(side, label, where), OnShortage::return_null);
  if (block == nullptr) return nullptr;
  return std::unique_ptr<Slab>{new Slab{core, side, size, timeline, label, static_cast<std::byte*>(block)}};
}

Slab::Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label, std::byte* block)
    : core_{core}, side_{side}, label_{label}, size_{size}, stretches_{{0, {}}, {size, {}}}, data_{block} {
  // Device memory comes in the order of the stream that asked for it. Any other is clean.
  if (side == Side::device && timeline.kind() == StreamTimeline::Kind::stream)
    stretches_[0].uses = {timeline.sync_point()};
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
Slab::~Slab() {
  if (clear(Ending::destroyed)) {
    core_.allocator.pool(slab_kind(side_)).free_after(data_, std::move(stretches_[0].uses));
  } else {
    diagnose(fmt::format("the workspace {} was destroyed under an open access, so {} stay until its runtime goes",
                         quote(label_.text()), format_size(size_)));
  }
}

template <class Visit>
void Slab::for_each(Extent extent, Visit visit) const {
  for (auto at = std::prev(stretches_.upper_bound(extent.begin)); at->first < extent.end; ++at) visit(at->second);
}

Slab::Stretches::iterator Slab::split(std::size_t offset) {
  const auto next = stretches_.upper_bound(offset);
  return stretches_.try_emplace(next, offset, std::prev(next)->second);
}

bool Slab::has_open_access(Extent extent) const {
  bool open = false;
  for_each(extent, [&](const Stretch& stretch) { open = open || (stretch.occupant && stretch.occupant->is_open()); });
  return open;
}

bool Slab::vacate(Extent extent, Ending ending) {
  bool vacant = true;
  const auto end = split(extent.end);
  for (auto at = split(extent.begin); at != end; ++at) {
    auto& [occupant, uses] = at->second;
    if (occupant == nullptr) continue;
    // In this order, as only expiry keeps another thread from opening an access.
    occupant->expire(ending);
    if (occupant->is_open()) {
      vacant = false;
    } else {
      uses = std::exchange(occupant, nullptr)->uses(side_);
    }
  }
  return vacant;
}

bool Slab::clear(Ending ending) {
  if (!vacate({0, size_}, ending)) return false;
  stretches_[0].uses = uses({0, size_});
  stretches_.erase(std::next(stretches_.begin()), std::prev(stretches_.end()));
  return true;
}

std::vector<SyncPoint> Slab::uses(Extent extent) const {
  std::vector<SyncPoint> all;
  for_each(extent, [&](const Stretch& stretch) {
    for (const SyncPoint use : stretch.uses) {
      if (!core_.allocator.timelines().passed(use)) add_use(all, use);
    }
  });
  return all;
}

void Slab::occupy(Extent extent, std::shared_ptr<Occupant> occupant) {
  const auto end = split(extent.end);
  const auto first = split(extent.begin);
  // Joining neighbours keeps the boundaries of a ring's laps from piling up.
  if (first != stretches_.begin() && std::prev(first)->second.occupant == occupant) {
    stretches_.erase(first, end);
  } else {
    first->second = {std::move(occupant), {}};
    stretches_.erase(std::next(first), end);
  }
}

std::size_t Slab::ready_until(std::size_t begin, const RawBytes& scope) {
  if (begin == size_) return begin;
  const auto next = stretches_.upper_bound(begin);
  auto& [occupant, uses] = std::prev(next)->second;
  if (occupant != nullptr && occupant->can_expire()) return begin;

  const std::vector<SyncPoint> hazards = scope.hazards(side_, occupant != nullptr ? occupant->uses(side_) : uses);
  if (hazards.empty()) return next->first;
  if (side_ == Side::host || occupant != nullptr) return begin;
  if (core_.mover.transfers().would_stall(scope.timeline(), hazards)) return begin;
  scope.follow(hazards);
  // The stream now stands for them all, so it has nothing to follow next time.
  uses = {scope.timeline().sync_point()};
  return next->first;
}

}  // namespace tidemark::detail
