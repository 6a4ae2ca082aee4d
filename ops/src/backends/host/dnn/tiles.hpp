#pragma once

#include <algorithm>
#include <cstddef>

#include "tidemark/ops/layout.hpp"

#include "backends/interface/provider.hpp"

namespace tidemark::ops::dnn {

/// How a window moves over an image. A tap is one of its elements, and a place is one pixel of the output. Both are
/// counted in C order.
struct Window {
  Dims extents;
  Dims padding;
  Dims stride;
  Dims dilation;
};

/// A run of places, and where the window's taps fall at each.
struct Tile {
  static constexpr Index outside = -1;

  /// For each place, the tap's offset within a channel of the image, or `outside`.
  const Index* offsets_of(Index tap) const { return offsets + tap * count; }

  Index first;
  Index count;
  const Index* offsets;
};

/// The output's places, cut into tiles that fit a cache. A tile's offsets are worked out once, and then serve every
/// sample and channel, so that the inner loops know nothing of strides, padding or rank.
class Tiles {
 public:
  /// It takes its table from the op's scratch. The caller will take `bytes_per_place` times the capacity too.
  Tiles(Queue& queue, const Window& window, const Layout& image, const Layout& output, std::size_t bytes_per_place);

  Index taps() const { return taps_; }
  Index places() const { return places_; }
  /// The most places in a tile.
  Index capacity() const { return capacity_; }

  /// On the stream's thread.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Index first = 0; first < places_; first += capacity_) visit(fill(first, std::min(capacity_, places_ - first)));
  }

 private:
  Tile fill(Index first, Index count) const;
  Index offset_of(Index tap, Index place) const;

  Window window_;
  Layout image_;
  Dims output_;
  Index taps_ = 1;
  Index places_ = 1;
  Index capacity_;
  Index* table_;
};

}  // namespace tidemark::ops::dnn
