// Writing out an image's patches, and summing their gradients back into an image.

#include <cstdint>

#include "backends/cuda/convolution/kernels.hpp"
#include "backends/cuda/kernels/numbers.cuh"

namespace tidemark::ops::convolution {
namespace {

/// A block takes one row of places. A thread writes the same four bytes of several of its patches.
template <class Bits>
__global__ void im2col(const Im2col plan, const Bits* __restrict__ x, std::uint32_t* __restrict__ patches) {
  constexpr int lanes = sizeof(std::uint32_t) / sizeof(Bits);
  const int image = blockIdx.x / plan.places.y;
  const int top = blockIdx.x % plan.places.y * plan.stride.y - plan.padding.y;
  x += image * plan.channels * plan.plane.y * plan.plane.x;

  const Bits* row[lanes];
  unsigned width[lanes];  // 0 for a row of padding
  int left[lanes];
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    const int element = threadIdx.x * lanes + lane;
    const int tap = element / plan.channels;
    const int r = tap / plan.window.x;
    const bool is_inside = r < plan.window.y && unsigned(top + r) < unsigned(plan.plane.y);
    row[lane] =
        x + element % plan.channels * plan.channel_step + (is_inside ? top + r : 0) * plan.plane.x * plan.pixel_step;
    width[lane] = is_inside ? plan.plane.x : 0;
    left[lane] = tap % plan.window.x - plan.padding.x;
  }

  patches += blockIdx.x * plan.places.x * blockDim.x + threadIdx.x;
  constexpr int batch = 2 * steps_per_thread;
  for (int first = threadIdx.y; first < plan.places.x; first += batch * blockDim.y) {
    std::uint32_t parts[batch][lanes];
#pragma unroll
    for (int nth = 0; nth < batch; ++nth) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) {
        const unsigned column = (first + nth * blockDim.y) * plan.stride.x + left[lane];
        parts[nth][lane] = column < width[lane] ? row[lane][column * plan.pixel_step] : 0;
      }
    }
#pragma unroll
    for (int nth = 0; nth < batch; ++nth) {
      const unsigned place = first + nth * blockDim.y;
      const std::uint32_t word = lanes == 1 ? parts[nth][0] : parts[nth][0] | parts[nth][lanes - 1] << 16;
      if (place < plan.places.x) patches[place * blockDim.x] = word;
    }
  }
}

/// The places along one axis whose windows cover a pixel, and the tap through which the first of them sees it.
struct Covering {
  __device__ Covering(int padded, int window, const Divisor& stride, int places)
      : first{padded < window ? 0 : stride.quotient(padded - window) + 1},
        last{min(stride.quotient(padded), places - 1)},
        tap{padded - first * int(stride.value())} {}

  int first;
  int last;
  int tap;
};

template <class T>
struct Col2imArguments : Im2col {
  Divisor by_channels, by_columns, by_rows, by_stride_y, by_stride_x;
  const T* patches;
  T* x;
};

/// A thread takes one element of x, as if its channels were last.
template <class T>
__global__ void __launch_bounds__(block_threads) col2im(const Col2imArguments<T> job) {
  const int image_size = job.channels * job.plane.y * job.plane.x;
  if (step_of_thread(0, 1) >= job.images * image_size) return;
  const int element = step_of_thread(0, 1);
  const int pixel = job.by_channels.quotient(element);
  const int line = job.by_columns.quotient(pixel);
  const int image = job.by_rows.quotient(line);
  const int channel = element - pixel * job.channels;
  const Pair at{line - image * job.plane.y, pixel - line * job.plane.x};
  const Covering rows{at.y + job.padding.y, job.window.y, job.by_stride_y, job.places.y};
  const Covering columns{at.x + job.padding.x, job.window.x, job.by_stride_x, job.places.x};

  float sum = 0;
  for (int p = rows.first, r = rows.tap; p <= rows.last; ++p, r -= job.stride.y) {
    const T* const patch_row =
        job.patches + (image * job.places.y + p) * job.places.x * job.depth + r * job.window.x * job.channels + channel;
    for (int q = columns.first; q <= columns.last; q += steps_per_thread) {
      T terms[steps_per_thread];
#pragma unroll
      for (int nth = 0; nth < steps_per_thread; ++nth) {
        const int place = min(q + nth, columns.last);
        const int s = columns.tap - (place - columns.first) * job.stride.x;
        terms[nth] = __ldg(patch_row + place * job.depth + s * job.channels);
      }
#pragma unroll
      for (int nth = 0; nth < steps_per_thread; ++nth) sum += q + nth <= columns.last ? float(terms[nth]) : 0;
    }
  }
  job.x[image * image_size + channel * job.channel_step + (at.y * job.plane.x + at.x) * job.pixel_step] = T(sum);
}

}  // namespace

cudaError_t start_im2col(const Im2col& plan, const void* x, void* patches, cudaStream_t stream) {
  const std::size_t bytes = element_size(plan.type);
  const unsigned words = plan.depth * bytes / sizeof(std::uint32_t);
  const void* const kernel =
      bytes == 2 ? reinterpret_cast<void*>(im2col<std::uint16_t>) : reinterpret_cast<void*>(im2col<std::uint32_t>);
  void* arguments[]{const_cast<Im2col*>(&plan), &x, &patches};
  return cudaLaunchKernel(kernel, plan.images * plan.places.y, dim3{words, block_threads / words}, arguments, 0,
                          stream);
}

cudaError_t start_col2im(const Im2col& plan, const void* patches, void* x, cudaStream_t stream) {
  return with_floating_type(plan.type, [&]<class T>(T) {
    const Col2imArguments<T> arguments{plan,
                                       Divisor{plan.channels},
                                       Divisor{plan.plane.x},
                                       Divisor{plan.plane.y},
                                       Divisor{plan.stride.y},
                                       Divisor{plan.stride.x},
                                       static_cast<const T*>(patches),
                                       static_cast<T*>(x)};
    return start(col2im<T>, blocks_for(Index{plan.images} * plan.channels * plan.plane.y * plan.plane.x, 1), arguments,
                 stream);
  });
}

}  // namespace tidemark::ops::convolution
