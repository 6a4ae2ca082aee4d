#pragma once

#include <cstddef>
#include <cstdint>

#include "tidemark/device.hpp"

// What a pool can say of itself beyond PoolStats, for a framework that has statistics and snapshots of its own.
namespace tidemark::detail {

/// Memory that is not a pool's, but shares its limit.
struct OutsideMemory {
  std::size_t reserved = 0;
  std::size_t occupied = 0;  ///< by live blocks, with their padding
  std::size_t requested = 0;
};

/// The small or the large blocks of a pool.
struct BlockFigures {
  std::uint64_t blocks = 0;
  std::size_t requested = 0;
  std::size_t occupied = 0;
  std::size_t pending = 0;

  // Since the pool was made.
  std::uint64_t total_blocks = 0;
  std::uint64_t total_requested = 0;
  std::uint64_t total_occupied = 0;
  std::uint64_t misses = 0;
};

struct PoolFigures {
  struct Moment {
    BlockFigures small;
    BlockFigures large;
    OutsideMemory outside;
  };

  Moment now;
  Moment at_peak;  ///< when the most memory was occupied, inside and outside together
  std::size_t small_reserved = 0;
  std::size_t large_reserved = 0;
  std::size_t peak_requested = 0;  ///< of the pool alone
  std::size_t peak_reserved = 0;   ///< inside and outside together
  std::size_t limit = 0;
  std::uint64_t ooms = 0;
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
};

}  // namespace tidemark::detail
