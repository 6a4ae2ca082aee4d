#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tidemark/memory_stats.hpp"

#include "allocator/stock.hpp"

// Counts a pool's memory. Everything here needs the pool's lock, and takes the caches' locks itself.
namespace tidemark::detail {

struct Census {
  Ledger ledger;
  std::size_t largest_hole = 0;
  Account small;
  Account large;
};

/// From running totals, so it takes time in proportion to the number of streams.
Census take_census(const Stock& stock);

struct Owner {
  std::string_view label;
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

/// Live bytes by label, the most first. It visits every block.
std::vector<Owner> find_owners(const Stock& stock);

/// Checks the running totals against the pieces themselves, and aborts if they differ.
void audit(const Stock& stock);

}  // namespace tidemark::detail
