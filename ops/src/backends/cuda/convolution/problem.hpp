#pragma once

#include <cstddef>
#include <optional>

#include "tidemark/ops/dnn/convolution.hpp"

#include "backends/cuda/convolution/kernels.hpp"
#include "backends/interface/image_layout.hpp"

namespace tidemark::ops::convolution {

/// A convolution or one of its gradients: all that the choice of an algorithm depends on. Addresses are no part of it,
/// as every operand is aligned to widest_access.
struct Problem {
  /// That of x, w or y, given its extents.
  Layout layout(const Dims& extents) const { return dnn::image_layout(extents, channels); }
  bool channels_last() const { return channels == dnn::Channels::last; }
  std::size_t bytes(const Dims& extents) const {
    return static_cast<std::size_t>(Layout::dense(extents).size()) * element_size(type);
  }

  Direction direction{};
  ElementType type{};
  dnn::Channels channels{};
  /// In a backward direction, the gradients have the names of what they are the gradients of.
  Dims x, w, y;
  dnn::Convolution how;
  /// If there is one, the direction is forward, and the result is clamp(y + bias).
  std::optional<Clamp> epilogue;
  bool tf32 = false;
  bool deterministic = false;
  std::size_t scratch_limit = 0;
};

/// The last two extents of a two-dimensional image or filter.
inline Pair plane_of(const Dims& extents) { return {static_cast<int>(extents[2]), static_cast<int>(extents[3])}; }

}  // namespace tidemark::ops::convolution
