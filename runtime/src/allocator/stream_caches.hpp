#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include "allocator/account.hpp"
#include "allocator/spares.hpp"
#include "allocator/spin_lock.hpp"
#include "allocator/store.hpp"
#include "placement/heap.hpp"

namespace tidemark::detail {

/// The pages of the small zone that one lane has borrowed, under a lock that other lanes take only to reclaim them.
///
/// Its heap has the zone's offsets, with gaps for the pages it lacks. The pieces carry no stamps: all of them are ready
/// for this lane and for no other. It is aligned so that two threads' caches never share a cache line.
struct alignas(64) StreamCache {
  StreamCache(LaneId owner, std::size_t capacity, std::size_t page_size)
      : lane{owner}, heap{capacity}, spares{heap, page_size} {}

  const LaneId lane;
  mutable SpinLock lock;
  Heap heap;
  Spares spares;
  Account account;
  /// How far `account.requested` may rise with no chance of a new peak. See Peak.
  std::size_t allowance = 0;
};

/// The stream caches of one pool. The two lookups take no lock; the rest needs the pool's, which is taken first.
class StreamCaches {
 public:
  /// Serves the small zone at `base`. With a `capacity` of 0 there are no caches.
  StreamCaches(std::byte* base, std::size_t capacity, std::size_t page_size);

  bool enabled() const { return capacity_ != 0; }
  std::byte* address(const Piece& piece) const { return base_ + piece.offset; }
  std::size_t offset(const void* address) const { return distance(base_, address); }

  /// Null if the lane has none yet.
  StreamCache* of(LaneId lane) const { return by_lane_[lane].load(std::memory_order_acquire); }
  /// The cache that has the address's page, or null.
  StreamCache* holding(const void* address) const {
    const std::size_t place = offset(address);
    return place < capacity_ ? by_page_[place >> page_shift_].load(std::memory_order_acquire) : nullptr;
  }

  StreamCache& ensure(LaneId lane);
  std::deque<StreamCache>& all() { return caches_; }
  const std::deque<StreamCache>& all() const { return caches_; }
  /// Freezes every cache, for figures that were all true at one moment.
  [[nodiscard]] std::vector<std::unique_lock<SpinLock>> lock_all() const;

  /// The cache must be locked.
  void add_page(StreamCache& cache, std::size_t offset);
  /// Takes away empty pages, the highest first, until `keep` bytes are free, and returns their offsets. The cache must
  /// be locked.
  std::vector<std::size_t> remove_empty_pages(StreamCache& cache, std::size_t keep);

 private:
  std::byte* base_;
  std::size_t capacity_;
  int page_shift_;
  std::vector<std::atomic<StreamCache*>> by_lane_;
  std::vector<std::atomic<StreamCache*>> by_page_;
  std::deque<StreamCache> caches_;
};

}  // namespace tidemark::detail
