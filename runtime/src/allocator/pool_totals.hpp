#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "tidemark/memory_stats.hpp"

#include "allocator/pool_state.hpp"

// Counts a pool's memory. Every function needs the pool's lock, and locks the stream caches itself unless it says
// otherwise.
namespace tidemark::detail {

struct PoolTotals {
  Ledger usage;
  std::size_t largest_hole = 0;
  BlockCounters small;
  BlockCounters large;
};

/// From running totals, so it takes time in proportion to the number of streams.
PoolTotals count_totals(const PoolState& state);

struct Owner {
  std::string_view label;
  ScopePath scope{};
  std::string_view file;  ///< of Python, or empty
  std::uint32_t line = 0;
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

/// Live bytes by label, scopes and Python line, the most first. It visits every block.
std::vector<Owner> find_owners(const PoolState& state);

/// Checks the running totals against the spans themselves, and aborts if they differ.
void validate_totals(const PoolState& state);

/// The store's zones, and the stitched one.
std::vector<Zone> all_zones(const BackingStore& store);

// For the functions below, the caller must have locked the stream caches.

PoolTotals count_totals_locked(const PoolState& state);

/// Visits every byte of memory once. Pages that are lent to a stream cache or a stitched block are visited there.
void for_each_span(const PoolState& state, const std::function<void(Zone, const Span&)>& visit);

struct Stretch {
  Location location;
  std::size_t size;
};

/// The free spans of live graphs, which count as pending.
std::vector<Stretch> find_held_by_graphs(const PoolState& state);

}  // namespace tidemark::detail
