#include <algorithm>

#include "backends/host/dnn/host_dnn.hpp"
#include "backends/host/dnn/tiles.hpp"
#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops::dnn {
namespace {

/// The window at one place, over one channel of one sample.
struct Patch {
  /// Visits the offset in x of each tap that is inside the image.
  template <class Visit>
  void for_each(Visit visit) const {
    for (Index tap = 0; tap < taps; ++tap) {
      if (const Index offset = tile.offsets_of(tap)[place]; offset != Tile::outside) visit(plane + offset);
    }
  }

  /// The offset of the first maximum, or of a NaN.
  template <class T>
  Index largest(const T* x) const {
    Index best = Tile::outside;
    for_each([&](Index at) { best = best == Tile::outside || replaces_maximum(x[at], x[best]) ? at : best; });
    return best;
  }

  double divisor(Pool mode) const {
    Index inside = 0;
    for_each([&](Index /*at*/) { ++inside; });
    return static_cast<double>(mode == Pool::average ? inside : taps);
  }

  const Tile& tile;
  Index taps;
  Index place;
  Index plane;
};

Tiles tiles_for(Queue& queue, const Pooling& how, const View& x, const View& y) {
  return {queue, {how.window, how.padding, how.stride, {1, 1, 1}}, x.layout, y.layout, 0};
}

/// Visits each Patch with the offset of its element of y.
template <class Visit>
void for_each_patch(const Tiles& tiles, const View& x, const View& y, Visit visit) {
  tiles.for_each([&](const Tile& tile) {
    for (Index sample = 0; sample < x.extent(0); ++sample) {
      for (Index channel = 0; channel < x.extent(1); ++channel) {
        const Index from = sample * x.stride(0) + channel * x.stride(1);
        const Index to = sample * y.stride(0) + channel * y.stride(1);
        for (Index i = 0; i < tile.count; ++i) {
          visit(Patch{tile, tiles.taps(), i, from}, to + (tile.first + i) * y.layout.strides.back());
        }
      }
    }
  });
}

}  // namespace

void HostDnn::pool(const Pooling& how, const View& x, const View& y) {
  launch_for<"loop.pool">(x, [x, y, mode = how.mode, tiles = tiles_for(queue_, how, x, y)]<class T>(T) {
    const T* const input = x.as<T>();
    for_each_patch(tiles, x, y, [&](const Patch& patch, Index to) {
      if (mode == Pool::max) {
        y.as<T>()[to] = input[patch.largest(input)];
        return;
      }
      double sum = 0;
      patch.for_each([&](Index at) { sum += input[at]; });
      y.as<T>()[to] = static_cast<T>(sum / patch.divisor(mode));
    });
  });
}

void HostDnn::pool_backward(const Pooling& how, const View& x, const View& dy, const View& dx) {
  launch_for<"loop.pool_backward">(x, [x, dy, dx, mode = how.mode, tiles = tiles_for(queue_, how, x, dy)]<class T>(T) {
    T* const gradient = dx.as<T>();
    std::fill_n(gradient, dx.layout.size(), T{});
    for_each_patch(tiles, x, dy, [&](const Patch& patch, Index from) {
      if (mode == Pool::max) {
        gradient[patch.largest(x.as<T>())] += dy.as<T>()[from];
        return;
      }
      const auto share = static_cast<T>(dy.as<T>()[from] / patch.divisor(mode));
      patch.for_each([&](Index at) { gradient[at] += share; });
    });
  });
}

}  // namespace tidemark::ops::dnn
