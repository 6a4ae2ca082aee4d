#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "allocator/backing_store.hpp"
#include "allocator/block_counters.hpp"
#include "allocator/policy.hpp"
#include "allocator/stream_caches.hpp"
#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// A block and where it lives: in a stream cache if it has one, and otherwise in a zone's heap.
struct Block {
  Span* span = nullptr;
  Zone zone = Zone::small;
  StreamCache* cache = nullptr;

  /// Locks the block's cache, if it has one.
  [[nodiscard]] std::unique_lock<SpinLock> lock_cache() const {
    return cache != nullptr ? std::unique_lock{cache->lock} : std::unique_lock<SpinLock>{};
  }
};

/// A freed block that nobody may reuse yet, because another stream or a graph may still use it.
struct PendingBlock {
  Block block;
  SyncPoint freed_at;            ///< the sync point that its span gets once the waits are over
  std::vector<SyncPoint> waits;  ///< one for each other timeline, the lowest id last
};

/// A pool's memory: its backing store, its stream caches and its pending blocks. The pool's lock guards it.
///
/// Freed memory comes back into general use in three ways, which the functions here carry out: a pending block becomes
/// free, a stream cache returns its empty pages, and a free span becomes clean.
class PoolState {
 public:
  /// What a stream's cache keeps when others need pages, short of real pressure.
  static constexpr std::size_t cache_floor_pages = 2;

  PoolState(Timelines& timelines, std::unique_ptr<BackingStore> store, bool with_caches);

  Timelines& timelines() const { return timelines_; }
  BackingStore& store() const { return *store_; }
  StreamCaches& caches() { return caches_; }
  const StreamCaches& caches() const { return caches_; }
  std::size_t page_size() const { return page_; }

  /// The most that may be resident now. With overflow, that leaves the driver some room, since a pool that lives at the
  /// device's edge would otherwise leave none for loading a kernel.
  std::size_t device_room(const Policy& policy) const;

  Heap& heap(const Block& block) const { return block.cache != nullptr ? block.cache->heap : store_->heap(block.zone); }
  /// For a change. The block's cache must be locked.
  BlockCounters& counters(const Block& block) {
    if (block.cache == nullptr) return counters(block.zone);
    caches_.activity().touch(*block.cache);
    return block.cache->counters;
  }
  BlockCounters& counters(Zone zone) { return counters_[zone == Zone::small ? 0 : 1]; }
  const BlockCounters& counters(Zone zone) const { return counters_[zone == Zone::small ? 0 : 1]; }

  /// A graph must not hold on to clean memory that it never used.
  static Heap::Merge merge_for(const StreamTimeline& timeline) {
    return timeline.kind() == StreamTimeline::Kind::graph ? Heap::Merge::leave_clean : Heap::Merge::absorb_clean;
  }
  /// Frees a pending span in a zone.
  void release(Zone zone, Span& span, SyncPoint sync_point, Heap::Merge merge) const {
    if (zone == Zone::stitched) return release_stitched(span, sync_point, merge);
    store_->heap(zone).release(span, sync_point, merge);
  }

  /// Keeps a block pending until its waits are over. Its counters must already count it as pending.
  void keep_pending(PendingBlock pending);
  /// Keeps a block whose waits are over pending, because it is asleep. Its counters must already count it as pending.
  void keep_sleeping(PendingBlock pending) { sleeping_.push_back(std::move(pending)); }
  /// The size of all those.
  std::size_t sleeping_bytes() const;
  /// Frees them, which drops the pages that are then idle. The caches must be locked. If it throws, none is freed.
  void free_sleeping();
  /// For debug mode: delays keep_pending until later frees have filled the quarantine, or memory is short. Until then,
  /// a use after free cannot be mistaken for a use of the next block at that address.
  void quarantine(PendingBlock pending);
  /// Frees the pending blocks whose waits are over. It polls, and does not block.
  void collect_pending();
  /// The same for the blocks that wait for a single stream, which mostly takes one query of an event.
  void collect_from_streams();
  /// Whether there may be such a block. It needs no lock.
  bool awaits_streams() const { return awaits_streams_.load(std::memory_order_relaxed); }
  /// Makes `timeline` wait on the device for its own oldest pending block in `zone`, and frees that. False if it has
  /// none.
  bool adopt_pending(StreamTimeline& timeline, Zone zone);

  /// Returns a cache's empty pages to the small zone, until `keep` bytes are free in it. They are `clean` if no work on
  /// them can be unfinished.
  void drain(StreamCache& cache, std::size_t keep, bool clean);
  /// Gives up a sleeping page that is wholly free. The cache must be locked.
  void drop_from_cache(StreamCache& cache, std::size_t offset);
  /// Drains the caches that no graph holds. The cache of a closed stream keeps nothing. Given a `count`, it takes only
  /// so many, going on from where the last such call ended.
  void drain_caches(std::size_t keep, std::size_t count = SIZE_MAX);
  /// Polls a timeline, and makes clean the free spans of a zone that it is done with. It leaves a framework's alone.
  void reclaim_completed(Zone zone, TimelineId timeline) const;
  /// Reclaims the large blocks that plain streams are done with, unless a capture is under way. It needs no event for
  /// the whole context. Returns how many timelines had free spans.
  std::size_t reclaim_from_streams();
  /// The frameworks' timelines that have free spans.
  std::vector<TimelineId> framework_timelines() const;
  /// Makes clean the free spans of frameworks' streams, as far as the context's work is done. That takes an event for
  /// the whole context, which would break a capture that the allocator cannot see, so callers do it only when there is
  /// much to gain.
  void reclaim_from_frameworks() const;
  /// Whether frameworks' streams keep their free memory until the limit or a trim, as in their own pools. They do while
  /// any graph lives, because a program may drop a tensor that a graph still uses and yet work on the framework's pool.
  bool frameworks_keep_memory() const { return timelines_.any_graph() && !framework_timelines().empty(); }
  /// Reclaims everything that can be reclaimed without waiting.
  void reclaim_all();
  /// What a request could wait for: the current sync point of each timeline that has pending or free memory, the one
  /// with the most memory first. Live graphs are left out.
  std::vector<SyncPoint> outstanding() const;
  /// The point at which the first of `timeline`'s pending blocks comes back, if it has any.
  std::optional<SyncPoint> oldest_pending(TimelineId timeline) const;

 private:
  struct Queue {
    std::deque<PendingBlock> blocks;
    std::size_t bytes = 0;

    void push(PendingBlock pending);
    PendingBlock pop();
  };

  void release(Zone zone, Span& span, SyncPoint sync_point) const {
    release(
        zone, span, sync_point,
        sync_point.timeline != no_timeline ? merge_for(timelines_[sync_point.timeline]) : Heap::Merge::absorb_clean);
  }
  void settle(const PendingBlock& pending);
  void pass_on_finished(Queue& queue);
  void drop_idle_special() const noexcept;
  void release_stitched(Span& block, SyncPoint sync_point, Heap::Merge merge) const;

  Timelines& timelines_;
  std::unique_ptr<BackingStore> store_;
  std::size_t page_;
  StreamCaches caches_;
  std::atomic<bool> awaits_streams_{false};
  std::array<BlockCounters, 2> counters_;  // of small blocks, and of all others
  std::map<TimelineId, Queue> pending_;    // by the timeline of each block's last wait, oldest first
  std::size_t next_to_drain_ = 0;
  Queue quarantined_;
  std::vector<PendingBlock> sleeping_;
};

}  // namespace tidemark::detail
