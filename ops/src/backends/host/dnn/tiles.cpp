#include "backends/host/dnn/tiles.hpp"

#include "tidemark/units.hpp"

namespace tidemark::ops::dnn {

Tiles::Tiles(Queue& queue, const Window& window, const Layout& image, const Layout& output, std::size_t bytes_per_place)
    : window_{window}, image_{image}, output_{output.extents} {
  for (std::size_t axis = 0; axis < window.extents.size(); ++axis) {
    taps_ *= window.extents[axis];
    places_ *= output_[axis + 2];
  }
  const std::size_t table_bytes = static_cast<std::size_t>(taps_) * sizeof(Index);
  const std::size_t budget = std::min<std::size_t>(1_MiB, queue.settings().scratch_limit);
  capacity_ = std::clamp<Index>(static_cast<Index>(budget / (table_bytes + bytes_per_place)), 1, places_);
  table_ = static_cast<Index*>(queue.scratch(table_bytes * static_cast<std::size_t>(capacity_)));
}

Tile Tiles::fill(Index first, Index count) const {
  for (Index tap = 0; tap < taps_; ++tap) {
    for (Index i = 0; i < count; ++i) table_[tap * count + i] = offset_of(tap, first + i);
  }
  return {first, count, table_};
}

Index Tiles::offset_of(Index tap, Index place) const {
  Index offset = 0;
  for (std::size_t axis = window_.extents.size(); axis-- > 0;) {
    const Index index = place % output_[axis + 2] * window_.stride[axis] +
                        tap % window_.extents[axis] * window_.dilation[axis] - window_.padding[axis];
    if (index < 0 || index >= image_.extents[axis + 2]) return Tile::outside;
    offset += index * image_.strides[axis + 2];
    place /= output_[axis + 2];
    tap /= window_.extents[axis];
  }
  return offset;
}

}  // namespace tidemark::ops::dnn
