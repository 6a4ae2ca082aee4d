#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tsl/robin_map.h>

#include "tidemark/events/heap_reporter.hpp"

#include "base/hash.hpp"

namespace tidemark::frameworks {

/// The live and pending blocks of a framework's cache, and their totals. Not thread-safe.
class CacheBlocks {
 public:
  struct Change {
    enum class Kind : std::uint8_t { allocated, freed, freed_pending, withheld, settled };

    Kind kind{};
    events::Block block;  ///< only the address, unless it is allocated or withheld
  };

  struct Range {
    std::uintptr_t begin;
    std::uintptr_t end;
  };

  /// A change to a block that is not known is ignored, and a new block replaces any at its address.
  void apply(const Change& change);

  /// Sets the bytes in blocks, their peak, and the counts of allocations and frees.
  void add_to(PoolStats& stats) const;
  void add_to(events::HeapSnapshot& heap) const;
  /// In no order.
  std::vector<Range> ranges() const;
  /// The largest part of any segment that is not `taken`. The segments are in order of address.
  static std::size_t largest_hole(std::vector<Range> taken, const std::vector<Range>& segments);

 private:
  struct Entry {
    events::Block block;
    bool is_pending = false;
  };

  void add(const Entry& entry);
  void take_back(const Entry& entry);

  tsl::robin_map<const void*, Entry, events::WordHash> entries_;
  Ledger bytes_;
  std::size_t peak_requested_ = 0;
  std::uint64_t allocations_ = 0;
  std::uint64_t frees_ = 0;
};

}  // namespace tidemark::frameworks
