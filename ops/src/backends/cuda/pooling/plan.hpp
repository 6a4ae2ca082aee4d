#pragma once

#include <array>
#include <cstdint>

#include <cuda_runtime_api.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"

namespace tidemark::ops {

/// The arguments of the pooling kernels, which see an image as [outer, depth, height, width, inner]. The channels are
/// in `outer` if they are first, and are `inner` if they are last.
///
/// A thread writes one pixel of several channels, which share the work of finding its window. The gradient gathers from
/// the windows that hold the pixel, so it needs no atomics and repeats bit for bit.
struct PoolingPlan {
  struct Axis {
    Divisor pixels;  ///< of x
    Divisor places;  ///< of the window, and so the pixels of y
    Divisor stride;
    int window = 1;
    int padding = 0;
  };

  /// How many channels a thread takes when they are not a pack.
  static constexpr int spread_lanes = 4;

  ElementType type;
  bool takes_maximum;
  bool counts_padding;
  /// Whether a thread's channels are a pack along `inner`. Otherwise they lie along `outer`.
  bool packed;
  const void* x;
  const void* dy;  ///< null in the forward direction
  void* to;
  /// For the gradient of a maximum, in y's layout. A first kernel writes the pixel of x that each maximum came from.
  std::int32_t* sources;

  int outer;
  int inner;
  Divisor inner_steps;
  std::array<Axis, 3> axes;
  int pixel_count;
  int place_count;
  int threads_per_pixel;
};

cudaError_t start_kernel(const PoolingPlan& plan, cudaStream_t stream);

}  // namespace tidemark::ops
