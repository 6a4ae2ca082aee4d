#pragma once

#include <array>
#include <cstddef>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"

// The arguments of the kernels that copy. In each nest the first array is `to` and the second is `from`.
namespace tidemark::ops {

/// Moves words, whatever they hold.
struct Move {
  void* to;
  const void* from;  ///< null to store the start of `pattern` everywhere
  Index width;       ///< of a word: 1, 2, 4, 8 or 16 bytes
  LoopNest<2> nest;
  alignas(widest_access) std::array<std::byte, widest_access> pattern{};
};

/// Moves words between arrays whose fastest axes differ. A block takes a tile through shared memory, reading it row by
/// row and writing it column by column.
struct Transposition {
  /// The number of stores that each thread makes, each of a word or a pair of words.
  static constexpr int iterations = 16;

  /// In bytes, and precomputed, as with narrow words the kernel is bound by its arithmetic.
  template <class Integer>
  struct Strides {
    Integer word;
    Integer line;
    Integer iteration;
  };

  /// How a block traverses the lines of a tile, which are its rows or its columns. The threads cover a few lines at a
  /// time. After each iteration they all advance, either along those lines or to the next few.
  struct Sweep {
    Index extent;  ///< of the axis along which the lines run
    int side;      ///< and of a tile along that
    Divisor threads_per_line;
    int lines;  ///< any threads beyond these are idle
    bool moves_along;
    Divisor step;  ///< in words or in lines
    Strides<Index> in_array;
    Strides<int> in_tile;
  };

  void* to;
  const void* from;
  Index width;       ///< 1, 2, 4 or 8 bytes
  bool reads_pairs;  ///< of 2-byte words, which singly would not keep memory busy
  bool writes_pairs;
  /// For columns that start anywhere, as writing part of a sector is slow. Tiles overlap by a sector along the column,
  /// and each writes only whole sectors, apart from the column's own ends. The sweep of the columns moves along them.
  bool overlapping;
  Sweep rows;     ///< of `from`
  Sweep columns;  ///< of `to`
  /// Besides the two offsets in bytes, it gives the tile's first index along the row and along the column.
  LoopNest<4> tiles;
};

struct Conversion {
  /// For a floating-point `from` of at most 32 bits, when both sides lie in such packs.
  static constexpr int wide_lanes = 4;

  void* to;
  const void* from;
  ElementType to_type;
  ElementType from_type;
  int lanes;  ///< 1 or wide_lanes. A step covers that many elements, but strides count single ones
  LoopNest<2> nest;
};

}  // namespace tidemark::ops
