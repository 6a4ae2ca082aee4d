#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "tidemark/memory_stats.hpp"

#include "allocator/stock.hpp"

// Counts a pool's memory. Everything here needs the pool's lock, and unless it says otherwise takes the caches' itself.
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
  ScopePath scope{};
  std::size_t bytes = 0;
  std::size_t blocks = 0;
};

/// Live bytes by label and scopes, the most first. It visits every block.
std::vector<Owner> find_owners(const Stock& stock);

/// Checks the running totals against the pieces themselves, and aborts if they differ.
void audit(const Stock& stock);

/// With the stitched one.
std::vector<Zone> all_zones(const Store& store);

// The caller of these has locked the caches.

Census count_frozen(const Stock& stock);

/// Visits each piece that is memory in its own right, which what is lent to a stream cache or a stitched block is not.
void for_each_piece(const Stock& stock, const std::function<void(Zone, const Piece&)>& visit);

struct Stretch {
  Location location;
  std::size_t size;
};

/// The free pieces that the ledger counts as pending.
std::vector<Stretch> find_held_by_graphs(const Stock& stock);

}  // namespace tidemark::detail
