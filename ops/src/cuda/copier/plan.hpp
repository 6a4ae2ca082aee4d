#pragma once

#include <array>
#include <cstddef>

#include "tidemark/element.hpp"

#include "cuda/kernels/nest.hpp"

// The arguments of the kernels that copy. In each nest the first array is `to` and the second is `from`.
namespace tidemark::ops {

/// Moves words, whatever they hold.
struct Move {
  void* to;
  const void* from;  ///< null to store the start of `pattern` everywhere
  Index width;       ///< of a word: 1, 2, 4, 8 or 16 bytes
  Nest<2> nest;
  alignas(widest_access) std::array<std::byte, widest_access> pattern{};
};

/// Moves words between arrays whose fastest axes differ. A block takes a tile through shared memory, reading it row by
/// row and writing it column by column.
struct Transposition {
  /// Of a word, or a pair. A tile's sides are powers of two, and at most the threads of a block.
  static constexpr int tile_accesses = 4096;

  struct Axis {
    Index extent;
    Index to_stride;
    Index from_stride;
    int tile_shift;  ///< a tile covers 2 to the power of this
  };

  void* to;
  const void* from;
  Index width;    ///< 1, 2, 4 or 8 bytes
  bool in_pairs;  ///< of 2-byte words, which singly would not keep memory busy
  Axis row;       ///< the one along which `from` is read
  Axis column;    ///< and `to` is written
  /// Besides the two offsets, it gives the tile's first index along the row and along the column.
  Nest<4> tiles;
};

struct Conversion {
  /// For a floating-point `from` of at most 32 bits, when both sides lie in such packs.
  static constexpr int wide_lanes = 4;

  void* to;
  const void* from;
  ElementType to_type;
  ElementType from_type;
  int lanes;  ///< 1 or wide_lanes. A step covers that many elements, but strides count single ones
  Nest<2> nest;
};

}  // namespace tidemark::ops
