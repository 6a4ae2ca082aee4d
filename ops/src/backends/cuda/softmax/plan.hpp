#pragma once

#include <array>
#include <cstdint>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"

namespace tidemark::ops {

/// The arguments of the softmax kernel. Its tensors are dense *slabs* of [length, stride], whose columns are *lines*.
///
/// An *item* is one line, or a pack of neighbouring ones. A *team* of threads shares an item's steps, and holds them in
/// registers from summing to writing, so that memory is read once. A longer item is cut into *parts* for the blocks of
/// a cluster. What a part still cannot hold is read again, usually from the L2 cache. Items that are too few to fill
/// the GPU that way are cut into more parts, which takes two launches.
struct SoftmaxPlan {
  /// What a step loads.
  enum class Packing : std::uint8_t {
    none,    ///< one element
    along,   ///< a pack of one line. The elements before its first aligned pack and after its last are taken singly
    across,  ///< an element of each line of the item
  };

  enum class Phase : std::uint8_t {
    whole,
    sum,    ///< the first of two launches, which fills `partials`
    write,  ///< the second
  };

  /// The blocks of the largest cluster that every GPU with clusters runs.
  static constexpr int most_in_cluster = 8;
  /// What is known of a part of each line of an item takes at most this.
  static constexpr Index partial_bytes = 64;
  /// The steps that a thread holds. They are halved for the two inputs of the gradient, and for short rows.
  static constexpr int slots(Packing packing, bool halved) {
    return (packing == Packing::none ? 16 : 8) / (halved ? 2 : 1);
  }

  ElementType type;
  bool backward;
  bool log;
  Packing packing;
  Phase phase;
  std::array<const void*, 2> inputs;  ///< x, or y and dy
  void* to;
  void* partials;

  int length;
  int stride;
  Divisor items_per_slab;
  int item_count;

  // From the lowest bits up, a thread's index counts neighbouring items, a team's members, and further items.

  int neighbour_shift;
  int team_shift;
  /// If there are several, a block has only neighbouring items, and so at most warp_threads of them.
  Divisor parts;
  int steps_per_member;  ///< in one part

  /// Whether it is forward, and a team within a warp holds a row with half its slots. Finding the row is then much of a
  /// thread's work, so those have kernels that are compiled for nothing else.
  constexpr bool has_short_rows() const {
    return !backward && stride == 1 && 1 << team_shift <= warp_threads && steps_per_member <= slots(packing, true);
  }
  constexpr int items_per_block() const { return block_threads >> team_shift; }
  constexpr Index blocks() const { return divide_up(item_count, items_per_block()) * parts.value(); }
  constexpr Index scratch_bytes() const {
    return phase == Phase::whole ? 0 : blocks() * items_per_block() * partial_bytes;
  }
};

}  // namespace tidemark::ops
