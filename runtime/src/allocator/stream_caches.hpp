#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <vector>

#include "allocator/active_caches.hpp"
#include "allocator/backing_store.hpp"
#include "allocator/stream_cache.hpp"

namespace tidemark::detail {

/// The stream caches of one pool. The two lookups take no lock; the rest needs the pool's, which is taken first.
class StreamCaches {
 public:
  /// Serves the small zone at `base`. With a `capacity` of 0 there are no caches.
  StreamCaches(std::byte* base, std::size_t capacity, std::size_t page_size);

  bool enabled() const { return capacity_ != 0; }
  std::byte* address(const Span& span) const { return base_ + span.offset; }
  std::size_t offset(const void* address) const { return distance(base_, address); }

  /// Null if the timeline has none yet.
  StreamCache* of(TimelineId timeline) const { return by_timeline_[timeline].load(std::memory_order_acquire); }
  /// The cache that has the address's page, or null.
  StreamCache* holding(const void* address) const {
    const std::size_t place = offset(address);
    return place < capacity_ ? by_page_[place >> page_shift_].load(std::memory_order_acquire) : nullptr;
  }

  ActiveCaches& activity() { return activity_; }

  StreamCache& ensure(TimelineId timeline);
  std::deque<StreamCache>& all() { return caches_; }
  const std::deque<StreamCache>& all() const { return caches_; }
  /// Freezes every cache, for figures that were all true at one moment.
  [[nodiscard]] std::vector<std::unique_lock<SpinLock>> lock_all() const;

  /// The cache must be locked.
  void add_page(StreamCache& cache, std::size_t offset);
  /// Takes away empty pages, the highest first, until `keep` bytes are free, and returns their offsets. The cache must
  /// be locked.
  std::vector<std::size_t> remove_empty_pages(StreamCache& cache, std::size_t keep);
  /// Takes away an empty page. The cache must be locked.
  void remove_page(StreamCache& cache, std::size_t offset);

 private:
  std::byte* base_;
  std::size_t capacity_;
  int page_shift_;
  std::vector<std::atomic<StreamCache*>> by_timeline_;
  std::vector<std::atomic<StreamCache*>> by_page_;
  std::deque<StreamCache> caches_;
  ActiveCaches activity_;
};

}  // namespace tidemark::detail
