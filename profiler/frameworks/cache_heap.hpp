#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>

#include "tidemark/events/backlog.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"

#include "frameworks/cache_blocks.hpp"

namespace tidemark::frameworks {

/// A copy of the state of a framework's own caching allocator on one device, kept from the events that it reports. It
/// appears as a heap in recordings and as a pool in the metrics. Thread-safe.
///
/// A framework may have allocated before it was watched, so an address that is not known is ignored. So is every
/// change in a forked child, where the framework still frees what it has inherited.
class CacheHeap {
 public:
  /// If the changes come through a Backlog, this brings it up to date before the heap is read.
  using CatchUp = std::function<events::BacklogCut()>;

  explicit CacheHeap(const events::HeapInfo& info, CatchUp catch_up = nullptr);

  /// The cache has taken memory from the driver, so the next allocation counts as a miss. Memory that `is_expandable`
  /// forms one segment with any such memory that it touches.
  void mapped(const void* address, std::size_t bytes, bool is_expandable = false);
  /// The range may be any part of any segments.
  void unmapped(const void* address, std::size_t bytes);
  /// Whether the range lies within one segment.
  bool is_mapped(const void* address, std::size_t bytes) const;

  void allocated(const events::Block& block);
  /// A `pending` block cannot be reused until it has settled.
  void freed(const void* address, bool pending);
  /// Makes a block that has been freed pending after all.
  void withheld(const void* address, std::size_t bytes);
  void settled(const void* address);
  /// Counts an OOM, and waits until it is in the recording.
  void refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation);

  /// It keeps changes waiting only while it copies the lists of segments and blocks.
  PoolStats stats() const;

 private:
  using Change = CacheBlocks::Change;

  struct Segment {
    std::uintptr_t end;
    bool is_expandable;
  };

  /// Applies the change and calls `report`, both under the lock.
  void change(const Change& change, const auto& report);
  events::HeapSnapshot snapshot() const;

  const Label device_;
  const bool is_sampled_;
  const CatchUp catch_up_;
  const BirthProcess birth_;

  mutable std::mutex mutex_;
  CacheBlocks blocks_;
  bool has_grown_ = false;  ///< since the last allocation
  PoolStats stats_;         ///< without what `blocks_` has
  std::map<std::uintptr_t, Segment> segments_;

  // Last, as a snapshot or a scrape may begin at once.
  events::HeapReporter reporter_;
  MemorySource source_;
};

}  // namespace tidemark::frameworks
