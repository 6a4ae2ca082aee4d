// The calls that a warm program makes, which find memory at hand and give it back at once.
//
// Nearly all are for a block on pages, with the default alignment. Each of the two sizes of such a block has a function
// of its own, in which the compiler folds the general code around what is known. Those are compiled into the public
// calls, in api/warm_calls.cpp, so whatever is rare must be marked noinline.

#include <algorithm>
#include <mutex>

#include "allocator/pool.hpp"

namespace tidemark::detail {
namespace {

Span* retire_if_of(Heap& heap, std::size_t offset, TimelineId only) {
  Span* span = heap.retire(offset);
  if (only == no_timeline || span == nullptr || span->info.stream.timeline == only) return span;
  heap.occupy(*span);
  return nullptr;
}

}  // namespace

inline void* Pool::take_cached(BlockShape shape, std::size_t bytes, const StreamTimeline& stream,
                               const AllocationOptions& options, Provenance provenance) {
  const StreamTimeline& timeline = stream.active();
  StreamCache* cache = state_.caches().of(timeline.id());
  if (cache == nullptr) return nullptr;
  std::unique_lock cache_lock{cache->lock};
  Span* span = cache->size_classes.take(shape);
  if (span == nullptr) return nullptr;
  assign(*span, timeline, bytes, stream, options, provenance);
  state_.caches().activity().touch(*cache);
  cache->counters.count_allocation(*span);
  ++cache->counters.hits;
  void* address = note_allocation(state_.caches().address(*span), *span);
  if (RequestedPeak::may_have_risen(*cache) || OccupiedPeak::may_have_risen(*cache) ||
      cache->counters.is_above_highest()) [[unlikely]] {
    cache_lock.unlock();
    lock_and_recount_peaks(*cache);
  }
  return address;
}

[[gnu::noinline]] void Pool::lock_and_recount_peaks(StreamCache& asker) {
  const Lock lock{lock_};
  // Among many streams, most requests find their cache at rest, and a recount for each would double their time.
  if (state_.caches().all().size() > ActiveCaches::few) {
    const std::scoped_lock cache_lock{asker.lock};
    if (!asker.counters.is_above_highest() && peak_.extend(requested_outside_caches(), asker) &&
        occupied_peak_.extend(occupied_outside_caches(), asker)) {
      return;
    }
  }
  recount_peaks(&asker);
}

/// The pool must be locked.
inline Span* Pool::take_uncached(Zone zone, BlockShape shape, std::size_t bytes, const StreamTimeline& stream,
                                 const AllocationOptions& options, Provenance provenance) {
  const StreamTimeline& timeline = stream.active();
  Span* span = state_.store().heap(zone).take(shape, timeline.id());
  if (span == nullptr) return nullptr;
  BlockCounters& counters = state_.counters(zone);
  assign(*span, timeline, bytes, stream, options, provenance);
  counters.count_allocation(*span);
  span->info.birth = counters.clock();
  ++counters.hits;
  if (peak_.may_have_risen(requested_outside_caches()) || occupied_peak_.may_have_risen(occupied_outside_caches()) ||
      counters.is_above_highest()) [[unlikely]] {
    recount_peaks(nullptr);
  }
  return span;
}

void* Pool::take_small(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                       Provenance provenance) {
  return take_cached({round_up(bytes, min_alignment)}, bytes, stream, options, provenance);
}

[[gnu::noinline]] void Pool::reclaim_at_trough() { trough_.note_reclaimed(state_.reclaim_from_streams()); }

void* Pool::take_large(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                       Provenance provenance) {
  const std::scoped_lock lock{lock_};
  if (contested_ && trough_.is_reached(state_.counters(Zone::large).requested, peak_.bytes())) [[unlikely]] {
    reclaim_at_trough();
  }
  const Span* span = take_uncached(Zone::large, {round_up(bytes, min_alignment)}, bytes, stream, options, provenance);
  return span != nullptr ? note_allocation(large_zone_.data() + span->offset, *span) : nullptr;
}

[[gnu::noinline]] void* Pool::take_any(std::size_t bytes, const StreamTimeline& stream,
                                       const AllocationOptions& options, Provenance provenance) {
  const BlockShape shape = shape_for(bytes, options);
  const Zone zone = zone_for(shape);
  if (zone == Zone::small && state_.caches().enabled()) return take_cached(shape, bytes, stream, options, provenance);
  const std::scoped_lock lock{lock_};
  const Span* span = take_uncached(zone, shape, bytes, stream, options, provenance);
  return span != nullptr ? hand_out(state_.store().address({zone, span->offset}), *span) : nullptr;
}

BlockStatus Pool::free_small(StreamCache& cache, void* address, TimelineId only) noexcept {
  std::unique_lock cache_lock{cache.lock};
  Span* span = retire_if_of(cache.heap, state_.caches().offset(address), only);
  if (span == nullptr) return BlockStatus::not_live;
  state_.caches().activity().touch(cache);
  cache.counters.count_free(*span);

  const StreamTimeline* timeline = reusing_timeline(*span);
  if (timeline == nullptr || span->info.marks.delay_reuse()) [[unlikely]] {
    note_free(address, true);
    cache.counters.count_pending(*span);
    cache_lock.unlock();
    const std::scoped_lock lock{lock_};
    defer_free(*span, Zone::small, &cache);
    if (policy_.max_cached) enforce_max_cached();
    return BlockStatus::found;
  }

  note_free(address, false);
  // A program that has freed everything starts afresh, and so needs no more pages when it repeats itself. And PyTorch
  // records a graph again whenever an input has moved. Without the size classes, an address depends on which blocks are
  // live and not on the order of earlier frees, so a loop's tensors stay put, as in PyTorch's own pool.
  if (cache.counters.requested == 0 ||
      (state_.timelines().any_graph() && timeline->kind() == StreamTimeline::Kind::framework)) [[unlikely]] {
    cache.size_classes.release();
  } else if (span->size <= SizeClassCache::largest && timeline->is_stream() && !policy_.max_cached) {
    // What a graph holds, and what max_cached bounds, is looked for only among the holes.
    cache.size_classes.keep(*span);
    return BlockStatus::found;
  }
  const Span& hole = cache.heap.release(*span, SyncPoint{});
  // Enforcing max_cached needs the pool's lock, which is worth taking only if a whole page can be given back.
  if (policy_.max_cached && hole.size >= state_.page_size() &&
      cache.heap.free_bytes(no_timeline) >
          std::min(*policy_.max_cached, PoolState::cache_floor_pages * state_.page_size())) [[unlikely]] {
    cache_lock.unlock();
    const std::scoped_lock lock{lock_};
    enforce_max_cached();
  }
  return BlockStatus::found;
}

/// The pool must be locked.
inline BlockStatus Pool::free_uncached(Location location, const void* address, TimelineId only) {
  Span* span = retire_if_of(state_.store().heap(location.zone), location.offset, only);
  if (span == nullptr) return BlockStatus::not_live;

  BlockCounters& counters = state_.counters(location.zone);
  counters.count_free(*span);
  if (const StreamTimeline* timeline = reusing_timeline(*span); timeline != nullptr && !span->info.marks.delay_reuse())
      [[likely]] {
    note_free(address, false);
    state_.release(location.zone, *span, timeline->sync_point(), PoolState::merge_for(*timeline));
  } else {
    note_free(address, true);
    counters.count_pending(*span);
    defer_free(*span, location.zone, nullptr);
  }
  if (policy_.max_cached) enforce_max_cached();
  return BlockStatus::found;
}

BlockStatus Pool::free_large(std::size_t offset, TimelineId only) noexcept {
  const std::scoped_lock lock{lock_};
  return free_uncached({Zone::large, offset}, large_zone_.data() + offset, only);
}

[[gnu::noinline]] BlockStatus Pool::free_any(void* address, TimelineId only) noexcept {
  if (!state_.store().may_hold(address)) return BlockStatus::foreign;
  const std::scoped_lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) return BlockStatus::foreign;
  // The small zone's own live spans are the pages of stream caches, and not blocks.
  if (location->zone == Zone::small && state_.caches().enabled()) return BlockStatus::not_live;
  return free_uncached(*location, address, only);
}

}  // namespace tidemark::detail
