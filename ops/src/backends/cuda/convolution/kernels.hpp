#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <cuda_runtime_api.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"

// The arguments of the convolutions' own kernels. nvcc reads this too, so it includes little.
namespace tidemark::ops::convolution {

enum class Direction : std::uint8_t { forward, backward_data, backward_filter };

/// The activations that are cheap enough to fuse: the identity, relu and clipped_relu. A NaN stays one.
struct Clamp {
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  constexpr bool is_identity() const { return low == -unbounded && high == unbounded; }
  constexpr bool is_relu() const { return low == 0 && high == unbounded; }
  template <class T>
  constexpr T operator()(T value) const {
    const auto least = static_cast<T>(low);
    const auto most = static_cast<T>(high);
    return value < least ? least : value > most ? most : value;
  }

  double low = -unbounded;
  double high = unbounded;
};

/// y = clamp(y + bias), for a dense y.
struct Epilogue {
  ElementType type;
  Index size;
  Divisor channels;
  Divisor channel_stride;
  Clamp clamp;
};
cudaError_t start_kernel(const Epilogue& epilogue, const void* bias, void* y, cudaStream_t stream);

/// Adds up `parts` arrays of `size` floats, always in the same order.
struct PartialSums {
  std::size_t bytes() const { return static_cast<std::size_t>(size * parts) * sizeof(float); }

  ElementType type;  ///< of the result
  Index size;
  Index parts;
};
cudaError_t start_kernel(const PartialSums& sums, const void* parts, void* result, cudaStream_t stream);

/// Rows and columns.
struct Pair {
  int y;
  int x;
};

/// A matrix with a row for each place of a window over x. A row holds the window's pixels with their channels last,
/// and then zeros. The type is not f64.
struct Im2col {
  static constexpr std::size_t most_row_bytes = block_threads * sizeof(std::uint32_t);

  ElementType type;
  int images;
  int channels;
  int depth;  ///< of a row, which is a multiple of four bytes
  Pair plane, window, places, padding, stride;
  int channel_step;  ///< in x, as is the next
  int pixel_step;
};
cudaError_t start_im2col(const Im2col& plan, const void* x, void* patches, cudaStream_t stream);
/// Makes each element of x the sum of the matrix's elements that stand for it.
cudaError_t start_col2im(const Im2col& plan, const void* patches, void* x, cudaStream_t stream);

/// The part of a depthwise convolution that is fixed when its kernel is compiled.
///
/// All three directions slide a window over a source, to a tile of places at a time. Forward, the source is x and the
/// places are y's. The filter's gradient multiplies the same windows by dy. For x's gradient the source is dy, with
/// zeros between its pixels if the stride is 2, and the filter is mirrored.
struct Stencil {
  /// The source pixels, along one axis, that so many neighbouring places see.
  constexpr int span(int places) const { return ((places - 1) * down + size - 1) / up + 1; }
  /// Which weight joins a tile's nth source pixel to its nth place. None does unless this is in [0, size).
  constexpr int tap(int source, int place) const { return source * up - place * down; }
  /// A thread's places. Neighbouring threads should read neighbouring addresses, so with the channels first it is
  /// narrow.
  constexpr Pair tile() const {
    if (!channels_last) return up == 2 ? Pair{4, 2} : Pair{7, size == 3 ? 1 : 2};
    return {down == 2 ? 2 : 4, 4};
  }
  /// A thread's channels. With the channels last, it loads four bytes at once.
  constexpr int lanes(std::size_t element_bytes) const {
    return channels_last ? static_cast<int>(4 / element_bytes) : 1;
  }

  bool channels_last;
  int size;  ///< 3, 5 or 7
  int down;  ///< 2 if the window moves by two source pixels, and otherwise 1
  int up;    ///< 2 if there are zeros between the source pixels, and otherwise 1
};

inline constexpr int depthwise_threads = 128;

/// A block takes some of the channels, and a share of their tiles.
struct Depthwise {
  ElementType type;
  Stencil stencil;
  bool makes_filter;  ///< as PartialSums, with a part for each of `shares`
  bool mirrored;
  int channels;
  Pair source;
  Pair places;
  Pair first_place;   ///< of the first tile: 0, or −1 so that the tile starts on a source pixel
  Pair first_source;  ///< of the first tile, which may be in the padding
  Divisor tile_rows;
  Divisor tile_columns;
  int tiles;            ///< of one channel, in all the images
  int channel_threads;  ///< how many of a block's threads differ in their channels: a power of two, up to a warp
  int shares;
  Clamp clamp;  ///< applied only if there is a bias

  // Each call's own.
  const void* source_data;
  void* place_data;
  void* filter_data;
  const void* bias;
};
cudaError_t start_kernel(const Depthwise& depthwise, cudaStream_t stream);

}  // namespace tidemark::ops::convolution
