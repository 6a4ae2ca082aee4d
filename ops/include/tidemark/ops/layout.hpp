#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tidemark/api.hpp"
#include "tidemark/ops/dims.hpp"

namespace tidemark::ops {

enum class Order : std::uint8_t {
  c,        ///< the last index moves fastest
  fortran,  ///< the first does
};

/// Where a tensor's elements lie: element (i, j, …) is i·strides[0] + j·strides[1] + … from element (0, 0, …).
/// A stride may be negative, or 0 to repeat an element. With no axes there is one element.
struct TIDEMARK_API Layout {
  Dims extents;
  Dims strides;

  /// Throws InvalidInput for a negative extent, or more elements than any memory has.
  static Layout dense(const Dims& extents, Order order = Order::c);
  /// A dense layout with its axes in the same order in memory as `other`'s.
  static Layout dense_like(const Layout& other);

  std::size_t rank() const noexcept { return extents.size(); }
  Index size() const noexcept {
    Index product = 1;
    for (const Index extent : extents) product *= extent;
    return product;
  }
  /// An axis as a position; −1 is the last. Throws InvalidInput if there is no such axis.
  std::size_t position_of(Index axis) const;

  /// The least and the greatest offset of any element. With no elements, 0 and −1.
  Index lowest() const noexcept;
  Index highest() const noexcept;
  /// How many elements lie from the one to the other.
  Index span() const noexcept { return highest() - lowest() + 1; }

  /// Whether the elements follow each other in that order, with no gaps.
  bool is_dense(Order order = Order::c) const noexcept;
  /// Whether they do so in some order of the axes.
  bool is_packed() const;
  /// Whether no two indices can reach the same element. Axes that interleave count as if they could.
  bool is_unique() const;

  /// The same elements in the same C order under other extents, if strides can express that.
  std::optional<Layout> reshaped(const Dims& new_extents) const;
  /// Repeats elements by NumPy's rules, if those allow it.
  std::optional<Layout> broadcast_to(const Dims& new_extents) const;

  /// Whether every element has the same index and offset in both, so strides that reach nothing do not count.
  bool operator==(const Layout& other) const noexcept;
};

}  // namespace tidemark::ops
