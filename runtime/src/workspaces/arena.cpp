#include "workspaces/arena.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"
#include "tidemark/workspace.hpp"

namespace tidemark::detail {

Arena::Arena(Core& core, Side side, Label name, const WorkspacePolicy& policy, std::source_location where)
    : core_{core},
      side_{side},
      name_{name},
      where_{where},
      ring_{policy.reset == WorkspacePolicy::Reset::ring},
      sizer_{policy} {}

void Arena::reserve(const StreamTimeline& timeline) {
  while (slab_ == nullptr && sizer_.size() != 0) {
    try {
      slab_ = std::make_unique<Slab>(core_, side_, sizer_.size(), timeline, name_, where_);
      sizer_.allocated();
      size_.set(slab_->size());
      head_ = 0;
    } catch (const OutOfMemory&) {
      if (!sizer_.shrink_after_oom()) throw;
    }
  }
}

void* Arena::allocate(const std::shared_ptr<RawUser>& scope, std::size_t bytes, std::size_t alignment,
                      std::unique_lock<std::mutex>& lock) {
  const Timelines& timelines = core_.allocator.timelines();
  close_window();
  while (true) {
    const Placement placement =
        find(bytes, alignment, scope->timeline(), side_ == Side::device ? &scope->timeline() : nullptr);
    const std::vector<SyncPoint> hazards = scope->hazards(side_, placement.slab.uses(placement.extent));
    if (side_ == Side::device) {
      scope->follow(hazards);
    } else if (const Fences fences = timelines.fences_for(hazards); !fences.empty()) {
      // Another thread may take these bytes during the wait, so the search starts again.
      timelines.await(fences, lock);
      continue;
    }
    std::byte* data = assign(placement, alignment, scope);
    open_window(scope);
    return data;
  }
}

ArenaSource::Region Arena::allocate_for(std::shared_ptr<BufferUser> buffer, std::size_t bytes,
                                        const StreamTimeline& timeline, const StreamTimeline* user) {
  constexpr std::size_t alignment = WorkspaceScope::default_alignment;
  std::shared_ptr<RawUser> holder = window_holder_;
  close_window();
  const std::size_t closed_at = head_;
  const std::byte* const closed_in = slab_ != nullptr ? slab_->data() : nullptr;

  const Placement placement = find(bytes, alignment, timeline, user);
  std::vector<SyncPoint> uses = placement.slab.uses(placement.extent);
  std::byte* data = assign(placement, alignment, std::move(buffer));

  const bool wrapped = &placement.slab == slab_.get() && placement.extent.begin < closed_at;
  if (holder != nullptr && !wrapped && slab_->data() == closed_in) {
    window_holder_ = std::move(holder);
    window_.resume(slab_->data() + head_);
  }
  return {data, std::move(uses)};
}

void Arena::open_window(const std::shared_ptr<RawUser>& scope) {
  close_window();
  if (slab_ == nullptr) return;
  const std::size_t end = slab_->ready_until(head_, *scope);
  window_holder_ = scope;
  window_.open(*scope, slab_->data() + head_, slab_->data() + end);
}

void Arena::close_window() {
  if (window_holder_ == nullptr) return;
  std::shared_ptr<RawUser> holder = std::exchange(window_holder_, nullptr);
  const auto reached = static_cast<std::size_t>(window_.close() - slab_->data());
  if (reached != head_) slab_->occupy({std::exchange(head_, reached), reached}, std::move(holder));
}

Arena::Placement Arena::find(std::size_t bytes, std::size_t alignment, const StreamTimeline& timeline,
                             const StreamTimeline* user) {
  reserve(timeline);
  if (const std::optional<Extent> extent = find_in_slab(bytes, alignment)) {
    if (user != nullptr && core_.residency.transfers().would_stall(*user, slab_->uses(*extent))) {
      if (const std::optional<Placement> elsewhere = find_elsewhere(bytes, timeline)) return *elsewhere;
    }
    return {*slab_, *extent};
  }

  misses_.add(1);
  if (!sizer_.may_overflow()) throw_oom(bytes, timeline);
  return add_overflow_block(std::make_unique<Slab>(core_, side_, bytes, timeline, name_, where_));
}

std::optional<Arena::Placement> Arena::find_elsewhere(std::size_t bytes, const StreamTimeline& timeline) {
  // An empty slab is exchanged whole. The old one returns to the pool, where the stream that used it can have it again.
  const bool is_empty = !ring_ && head_ == 0;
  if (!is_empty && !sizer_.may_overflow()) return std::nullopt;
  std::unique_ptr<Slab> fresh = Slab::if_room(core_, side_, is_empty ? slab_->size() : bytes, timeline, name_, where_);
  if (fresh == nullptr) return std::nullopt;
  if (is_empty) {
    slab_ = std::move(fresh);
    return Placement{*slab_, {0, bytes}};
  }
  misses_.add(1);
  return add_overflow_block(std::move(fresh));
}

Arena::Placement Arena::add_overflow_block(std::unique_ptr<Slab> block) {
  const std::size_t bytes = block->size();
  overflow_blocks_.push_back({std::move(block), total_allocated() + bytes});
  return {*overflow_blocks_.back().slab, {0, bytes}};
}

std::optional<Extent> Arena::find_in_slab(std::size_t bytes, std::size_t alignment) {
  if (slab_ == nullptr || bytes > slab_->size()) return std::nullopt;
  std::size_t begin = round_up(head_, alignment);
  if (begin > slab_->size() - bytes) {
    if (!ring_) return std::nullopt;
    begin = 0;
  }
  // A buffer asks for each side once, so a ring never wraps a buffer over itself. A buffer with an open access is not
  // expired, and stays usable.
  const Extent extent{begin, begin + bytes};
  if (slab_->has_open_access(extent) || !slab_->vacate(extent, ExpiryReason::wrapped)) return std::nullopt;
  return extent;
}

void Arena::throw_oom(std::size_t bytes, const StreamTimeline& timeline) const {
  const std::size_t size = sizer_.size();
  std::string cause = fmt::format("{} of its {} are in use", format_size(head_), format_size(size));
  if (ring_) cause = "the ring would wrap over a buffer that has an access open";
  if (bytes > size) cause = fmt::format("it has only {} in all", format_size(size));
  const std::string explanation =
      fmt::format("the workspace {} has no room for {} on the {}, and may not overflow: {}", quote(name_.text()),
                  format_size(bytes), side_ == Side::host ? "host" : "device", cause);
  const AllocationOptions options{.label = name_, .kind = slab_kind(side_), .where = where_};
  core_.allocator.pool(options.kind).report_refusal(bytes, timeline, options, explanation);
  throw OutOfMemory{explanation};
}

std::byte* Arena::assign(const Placement& placement, std::size_t alignment, std::shared_ptr<ArenaUser> arena_user) {
  const auto [begin, end] = placement.extent;
  placement.slab.occupy(placement.extent, std::move(arena_user));
  largest_request_ = std::max(largest_request_, end - begin);
  if (&placement.slab == slab_.get()) {
    allocated_.add(end - std::min(begin, head_));
    hits_.add(1);
    head_ = end;
  } else {
    // Count the room that the request would take in a large enough slab. If there is a slab, round up to min_alignment,
    // so that the padding of later requests is unchanged.
    const std::size_t room = round_up(used(), alignment) - used() + end;
    allocated_.add(slab_ != nullptr ? round_up(room, min_alignment) : room);
    overflow_bytes_.add(end);
  }
  return placement.slab.data() + begin;
}

void Arena::end_cycle() {
  const std::size_t cycle = used();
  // A ring is meant to wrap, so only a single oversized request shows that it is too small.
  sizer_.end_cycle(ring_ ? std::max(largest_request_, std::min(cycle, sizer_.size())) : cycle);
  peak_used_.set(std::max(peak_used_.get(), cycle));
  past_cycles_ += cycle;
  allocated_.set(0);
  window_.bytes_taken.set(0);
  largest_request_ = 0;

  if (slab_ != nullptr) {
    // A slab that is outgrown, or cannot be rewound because of an open access, is retired as an overflow block.
    const bool reusable = ring_ || slab_->clear(ExpiryReason::scope_closed);
    if (!ring_) head_ = 0;
    if (!reusable || slab_->size() != sizer_.size()) {
      overflow_blocks_.push_back({std::move(slab_), total_allocated()});
      size_.set(0);
    }
  }

  std::erase_if(overflow_blocks_, [&](const OverflowBlock& block) {
    if (!ring_) return block.slab->clear(ExpiryReason::scope_closed);
    // An overflow block's data lives for as long as it would have in the ring.
    return total_allocated() >= block.created_at + sizer_.size() &&
           !block.slab->has_open_access({0, block.slab->size()}) && block.slab->clear(ExpiryReason::wrapped);
  });
}

void Arena::release() {
  slab_.reset();
  overflow_blocks_.clear();
  size_.set(0);
}

WorkspaceStats::Side Arena::stats() const {
  const std::size_t now = used();
  return {.size = size_.get(),
          .used = now,
          .peak_used = std::max(peak_used_.get(), now),
          .overflow_bytes = overflow_bytes_.get(),
          .hits = hits_.get() + window_.requests.get(),
          .misses = misses_.get()};
}

}  // namespace tidemark::detail
