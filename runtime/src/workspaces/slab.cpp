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
    : Slab{core,     side,  size,
           timeline, label, core.residency.allocate(size, timeline, slab_options(side, label, where))} {}

std::unique_ptr<Slab> Slab::if_room(Core& core, Side side, std::size_t size, const StreamTimeline& timeline,
                                    Label label, std::source_location where) {
  void* block = core.allocator.allocate(size, timeline, slab_options(side, label, where), OnShortage::return_null);
  if (block == nullptr) return nullptr;
  return std::unique_ptr<Slab>{new Slab{core, side, size, timeline, label, static_cast<std::byte*>(block)}};
}

Slab::Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label, std::byte* block)
    : core_{core}, side_{side}, label_{label}, size_{size}, intervals_{{0, {}}, {size, {}}}, data_{block} {
  if (side == Side::device) core.allocator.pool(MemoryKind::device).keep_awake(block);
  // Device memory is ready only in the order of the stream that allocated it. Other kinds have no pending work.
  if (side == Side::device && timeline.kind() == StreamTimeline::Kind::stream)
    intervals_[0].uses = {timeline.sync_point()};
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if there is no host memory for a message
Slab::~Slab() {
  if (clear(ExpiryReason::destroyed)) {
    core_.allocator.pool(slab_kind(side_)).free_after(data_, std::move(intervals_[0].uses));
  } else {
    diagnose(fmt::format("the workspace {} was destroyed under an open access, so {} stay until its runtime goes",
                         quote(label_.text()), format_size(size_)));
  }
}

template <class Visit>
void Slab::for_each(Extent extent, Visit visit) const {
  for (auto at = std::prev(intervals_.upper_bound(extent.begin)); at->first < extent.end; ++at) visit(at->second);
}

Slab::Intervals::iterator Slab::split(std::size_t offset) {
  const auto next = intervals_.upper_bound(offset);
  return intervals_.try_emplace(next, offset, std::prev(next)->second);
}

bool Slab::has_open_access(Extent extent) const {
  bool open = false;
  for_each(extent,
           [&](const Interval& interval) { open = open || (interval.arena_user && interval.arena_user->is_open()); });
  return open;
}

bool Slab::vacate(Extent extent, ExpiryReason reason) {
  bool vacant = true;
  const auto end = split(extent.end);
  for (auto at = split(extent.begin); at != end; ++at) {
    auto& [arena_user, uses] = at->second;
    if (arena_user == nullptr) continue;
    // Expire first and check afterwards, as only expiry keeps another thread from opening an access.
    arena_user->expire(reason);
    if (arena_user->is_open()) {
      vacant = false;
    } else {
      uses = std::exchange(arena_user, nullptr)->uses(side_);
    }
  }
  return vacant;
}

bool Slab::clear(ExpiryReason reason) {
  if (!vacate({0, size_}, reason)) return false;
  intervals_[0].uses = uses({0, size_});
  intervals_.erase(std::next(intervals_.begin()), std::prev(intervals_.end()));
  return true;
}

std::vector<SyncPoint> Slab::uses(Extent extent) const {
  std::vector<SyncPoint> all;
  for_each(extent, [&](const Interval& interval) {
    for (const SyncPoint use : interval.uses) {
      if (!core_.allocator.timelines().passed(use)) add_use(all, use);
    }
  });
  return all;
}

void Slab::occupy(Extent extent, std::shared_ptr<ArenaUser> arena_user) {
  const auto end = split(extent.end);
  const auto first = split(extent.begin);
  // Merge neighbouring intervals, or their boundaries would pile up as a ring wraps again and again.
  if (first != intervals_.begin() && std::prev(first)->second.arena_user == arena_user) {
    intervals_.erase(first, end);
  } else {
    first->second = {std::move(arena_user), {}};
    intervals_.erase(std::next(first), end);
  }
}

std::size_t Slab::ready_until(std::size_t begin, const RawUser& scope) {
  if (begin == size_) return begin;
  const auto next = intervals_.upper_bound(begin);
  auto& [arena_user, uses] = std::prev(next)->second;
  if (arena_user != nullptr && arena_user->can_expire()) return begin;

  const std::vector<SyncPoint> hazards = scope.hazards(side_, arena_user != nullptr ? arena_user->uses(side_) : uses);
  if (hazards.empty()) return next->first;
  if (side_ == Side::host || arena_user != nullptr) return begin;
  if (core_.residency.transfers().would_stall(scope.timeline(), hazards)) return begin;
  scope.follow(hazards);
  // The stream has waited for all these uses, so its sync point replaces them, and it need not wait next time.
  uses = {scope.timeline().sync_point()};
  return next->first;
}

}  // namespace tidemark::detail
