#pragma once

#include <cstddef>
#include <cstdint>

#include "tidemark/pool_figures.hpp"

#include "placement/span.hpp"

namespace tidemark::detail {

/// What has happened to the blocks of one heap. The heap's lock guards it, so counting costs no atomic instruction.
struct BlockCounters {
  std::size_t requested = 0;
  std::size_t padding = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t frees = 0;
  std::uint64_t total_requested = 0;
  std::uint64_t total_occupied = 0;
  BlockSum highest;  ///< of the live blocks, at any recount of the peaks
  BlockSum pending;

  std::size_t occupied() const { return requested + padding; }
  BlockSum live() const { return {hits + misses - frees, requested, occupied()}; }
  bool is_above_highest() const {
    return live().blocks > highest.blocks || requested > highest.requested || occupied() > highest.occupied;
  }

  /// Time, as MiB allocated. It wraps round.
  std::uint32_t clock() const { return static_cast<std::uint32_t>(total_occupied >> 20); }

  void count_allocation(const Span& block) {
    total_requested += block.info.requested;
    total_occupied += block.size;
    requested += block.info.requested;
    padding += block.size - block.info.requested;
  }

  void count_free(const Span& block) {
    requested -= block.info.requested;
    padding -= block.size - block.info.requested;
    ++frees;
  }

  void count_pending(const Span& block) { pending = pending + BlockSum{1, block.info.requested, block.size}; }
  void count_settled(const Span& block) { pending = pending - BlockSum{1, block.info.requested, block.size}; }

  BlockCounters& operator+=(const BlockCounters& other) {
    requested += other.requested;
    padding += other.padding;
    pending = pending + other.pending;
    hits += other.hits;
    misses += other.misses;
    frees += other.frees;
    total_requested += other.total_requested;
    total_occupied += other.total_occupied;
    return *this;
  }
  BlockCounters& operator-=(const BlockCounters& other) {
    requested -= other.requested;
    padding -= other.padding;
    pending = pending - other.pending;
    hits -= other.hits;
    misses -= other.misses;
    frees -= other.frees;
    total_requested -= other.total_requested;
    total_occupied -= other.total_occupied;
    return *this;
  }
};

}  // namespace tidemark::detail
