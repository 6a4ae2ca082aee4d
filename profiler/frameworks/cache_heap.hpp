#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include <tsl/robin_map.h>

#include "tidemark/events/heap_reporter.hpp"

#include "base/hash.hpp"

namespace tidemark::frameworks {

/// A copy of the state of a framework's own caching allocator on one device, kept from the events that it reports. It
/// appears as a heap in recordings and as a pool in the metrics. Thread-safe.
///
/// A framework may have allocated before it was watched, so an address that is not known is ignored.
class CacheHeap {
 public:
  explicit CacheHeap(const events::HeapInfo& info);

  /// The cache has taken memory from the driver, so the next allocation counts as a miss.
  void mapped(const void* address, std::size_t bytes);
  void unmapped(const void* address, std::size_t bytes);

  void allocated(const events::Block& block);
  /// A `pending` block cannot be reused until it has settled.
  void freed(const void* address, bool pending);
  void settled(const void* address);
  /// Counts an OOM, and waits until it is in the recording.
  void refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation);

  PoolStats stats() const;

 private:
  using Blocks = tsl::robin_map<const void*, events::Block, events::WordHash>;

  /// Needs the lock.
  std::size_t largest_hole() const;
  events::HeapSnapshot snapshot() const;

  const Label device_;
  mutable std::mutex mutex_;
  PoolStats stats_;
  bool has_grown_ = false;  ///< since the last allocation
  Blocks live_;
  Blocks pending_;
  std::map<std::uintptr_t, std::size_t> segments_;  ///< bytes by address

  // Last, as a snapshot or a scrape may begin at once.
  events::HeapReporter reporter_;
  MemorySource source_;
};

}  // namespace tidemark::frameworks
