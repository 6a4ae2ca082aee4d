#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"

#include "frameworks/cache_blocks.hpp"

namespace tidemark::frameworks {

/// A copy of the state of a framework's own caching allocator on one device, kept from the events that it reports. It
/// appears as a heap in recordings and as a pool in the metrics. Thread-safe.
///
/// A framework may have allocated before it was watched, so an address that is not known is ignored. So is every
/// change in a forked child, where the framework still frees what it has inherited.
///
/// Looking a block up would miss the CPU's cache in a real training step. So the program's threads only append to a
/// log, and whoever asks for the figures applies it.
class CacheHeap {
 public:
  explicit CacheHeap(const events::HeapInfo& info);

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

  /// It keeps allocations waiting only while it copies the list of segments.
  PoolStats stats() const;

 private:
  using Change = CacheBlocks::Change;

  struct Segment {
    std::uintptr_t end;
    bool is_expandable;
  };

  /// Logs the change and calls `report`, both under the lock.
  void change(const Change& change, const auto& report);
  /// Brings `blocks_` up to the moment at which it calls `observe`, under the lock. The caller holds `blocks_mutex_`.
  void catch_up(const auto& observe) const;
  events::HeapSnapshot snapshot() const;

  const Label device_;
  const bool is_sampled_;
  const BirthProcess birth_;

  mutable std::mutex blocks_mutex_;  ///< taken before `mutex_`
  mutable CacheBlocks blocks_;
  mutable std::vector<Change> spare_log_;

  mutable std::mutex mutex_;
  mutable std::vector<Change> log_;
  bool has_grown_ = false;  ///< since the last allocation
  PoolStats stats_;         ///< without what `blocks_` has
  std::map<std::uintptr_t, Segment> segments_;

  // Last, as a snapshot or a scrape may begin at once.
  events::HeapReporter reporter_;
  MemorySource source_;
};

}  // namespace tidemark::frameworks
