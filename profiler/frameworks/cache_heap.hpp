#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/fork.hpp"

#include "base/hash.hpp"

namespace tidemark::frameworks {

/// A copy of the state of a framework's own caching allocator on one device, kept from the events that it reports. It
/// appears as a heap in recordings and as a pool in the metrics. Thread-safe.
///
/// A framework may have allocated before it was watched, so an address that is not known is ignored. So is every
/// change in a forked child, where the framework still frees what it has inherited.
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
  /// A `pending` block cannot be reused until it has settled. Returns its size with the padding, or 0 if it is unknown.
  std::size_t freed(const void* address, bool pending);
  /// Makes a block that has been freed pending after all.
  void withheld(const void* address, std::size_t bytes);
  void settled(const void* address);
  /// Counts an OOM, and waits until it is in the recording.
  void refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation);

  /// It keeps allocations waiting only for microseconds at a time. So if thousands of blocks are live and they change
  /// meanwhile, the largest hole is approximate.
  PoolStats stats() const;

 private:
  struct Slot {
    enum class State : std::uint8_t { unused, live, pending };

    events::Block block;
    State state{};
  };
  struct Segment {
    std::uintptr_t end;
    bool is_expandable;
  };
  struct Range {
    std::uintptr_t begin;
    std::uintptr_t end;
  };
  using SlotIndex = tsl::robin_map<const void*, std::uint32_t, events::WordHash>;

  // These need the lock.
  bool add(const events::Block& block, Slot::State state);  ///< false if there is a block at that address
  void remove(SlotIndex::iterator entry);

  /// What live and pending blocks take, in order.
  std::vector<Range> taken_ranges() const;
  events::HeapSnapshot snapshot() const;

  const Label device_;
  const bool is_sampled_;
  const BirthProcess birth_;
  mutable std::mutex mutex_;
  PoolStats stats_;
  bool has_grown_ = false;  ///< since the last allocation
  // A block keeps its slot, so that a scrape can go through them a few at a time.
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> unused_slots_;
  SlotIndex slot_at_;
  std::map<std::uintptr_t, Segment> segments_;

  // Last, as a snapshot or a scrape may begin at once.
  events::HeapReporter reporter_;
  MemorySource source_;
};

}  // namespace tidemark::frameworks
