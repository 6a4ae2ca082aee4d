#pragma once

#include <cstddef>
#include <cstdint>

#include "tidemark/ops/layout.hpp"

namespace tidemark::ops::dnn {

enum class Channels : std::uint8_t { first, last };

/// A dense image or filter, with its channels in that place in memory.
inline Layout image_layout(const Dims& extents, Channels channels) {
  Layout layout = Layout::dense(extents);
  if (channels == Channels::last) {
    layout.strides[1] = 1;
    for (std::size_t axis = 2; axis < layout.rank(); ++axis) layout.strides[axis] *= extents[1];
  }
  return layout;
}

}  // namespace tidemark::ops::dnn
