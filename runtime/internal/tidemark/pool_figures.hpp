#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tidemark/device.hpp"

// What a pool can say of itself beyond PoolStats, for a framework that has statistics and snapshots of its own.
namespace tidemark::detail {

/// The size of some set of blocks.
struct BlockSum {
  std::size_t blocks = 0;
  std::size_t requested = 0;
  std::size_t occupied = 0;  ///< with their padding

  friend BlockSum operator+(const BlockSum& one, const BlockSum& other) {
    return {one.blocks + other.blocks, one.requested + other.requested, one.occupied + other.occupied};
  }
  friend BlockSum operator-(const BlockSum& one, const BlockSum& other) {
    return {one.blocks - other.blocks, one.requested - other.requested, one.occupied - other.occupied};
  }
  /// Takes the higher of each figure.
  void raise_to(const BlockSum& other) {
    *this = {std::max(blocks, other.blocks), std::max(requested, other.requested), std::max(occupied, other.occupied)};
  }
};

/// Memory that is not a pool's, but shares its limit.
struct OutsideMemory {
  std::size_t reserved = 0;
  BlockSum small;
  BlockSum large;

  std::size_t occupied() const { return small.occupied + large.occupied; }
};

/// Of the blocks inside and outside a pool together.
struct BlockPeaks {
  BlockSum live;
  BlockSum active;  ///< live or pending
};

/// The small blocks of a pool, the large ones or all.
struct BlockFigures {
  BlockSum live;
  BlockSum pending;
  BlockSum total;  ///< since the pool was made
  std::size_t reserved = 0;
  /// They are sampled whenever the occupied bytes of the whole peak, or any figure of one heap does. A figure that adds
  /// up several heaps can be higher in between.
  BlockPeaks peaks;
};

struct PoolFigures {
  // Of the memory inside and outside the pool together.
  std::size_t joint_occupied() const { return all.live.occupied + outside.occupied(); }
  std::size_t joint_reserved() const { return all.reserved + outside.reserved; }

  BlockFigures all;
  BlockFigures small;
  BlockFigures large;
  OutsideMemory outside;
  std::size_t peak_reserved = 0;  ///< inside and outside together
  std::size_t limit = 0;
  std::uint64_t misses = 0;
};

/// A block or a hole.
struct PoolSpan {
  enum class State : std::uint8_t { free, live, pending };

  std::byte* start = nullptr;
  std::size_t size = 0;
  State state = State::free;
  bool is_small = false;
  // Not for a hole.
  std::size_t requested = 0;
  StreamHandle stream{};
  bool is_shared = false;  ///< whether another stream uses it, so that a free leaves it pending
};

}  // namespace tidemark::detail
