#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

namespace tidemark {

/// How a workspace is sized and reused. Its host and device arenas follow this separately, and never shrink.
struct WorkspacePolicy {
  enum class Sizing : std::uint8_t {
    overallocate,  ///< an arena grows to 30% more than was needed
    strict,
  };
  enum class Learning : std::uint8_t {
    first_cycle,
    largest_cycle,  ///< of the first `learning_cycles`
    none,
  };
  /// What becomes of a request that does not fit.
  enum class Overflow : std::uint8_t {
    side_block,  ///< it gets a block of its own, which is freed with the cycle
    regrow,      ///< the same, and the arena grows before the next cycle
    fail,        ///< it throws OutOfMemory, unless the arena is still learning its first size
  };
  enum class Reset : std::uint8_t {
    rewind,  ///< data lives until the scope closes
    ring,    ///< data lives until later requests wrap over it; this needs an initial or minimum size
  };
  enum class Mirroring : std::uint8_t {
    host_and_device,
    host_only,  ///< there is only pinned memory, which the device reaches directly
  };

  Sizing sizing = Sizing::overallocate;
  std::size_t initial_size = 0;  ///< allocated at once, on each side
  std::size_t min_size = 0;      ///< the least that an arena has, from its first use on
  std::size_t max_size = std::numeric_limits<std::size_t>::max();
  Learning learning = Learning::first_cycle;
  unsigned learning_cycles = 8;
  Overflow overflow = Overflow::side_block;
  Reset reset = Reset::rewind;
  Mirroring mirroring = Mirroring::host_and_device;
};

}  // namespace tidemark
