#pragma once

#include <cstddef>

#include <cuda_runtime.h>

#include "cuda/kernels/nest.hpp"

// What all of our kernels share.
namespace tidemark::ops {

/// Neighbouring elements that one instruction loads or stores.
template <class T, int lanes>
struct alignas(sizeof(T) * lanes) Pack {
  T lane[lanes];
};

/// Where the nest is in each array after `step` steps. It has at least one loop.
template <std::size_t count>
__device__ typename Nest<count>::Offsets locate(const Nest<count>& nest, Index step) {
  typename Nest<count>::Offsets offsets{};
  const unsigned outermost = nest.depth - 1;
#pragma unroll 1
  for (unsigned loop = 0; loop < outermost; ++loop) {
    const Index outer = nest.loops[loop].extent.quotient(step);
    const Index index = step - outer * nest.loops[loop].extent.value();
    step = outer;
#pragma unroll
    for (std::size_t i = 0; i < count; ++i) offsets[i] += index * nest.loops[loop].strides[i];
  }
  for (std::size_t i = 0; i < count; ++i) offsets[i] += step * nest.loops[outermost].strides[i];
  return offsets;
}

/// A thread that takes several steps loads for all of them before it stores, so that memory has enough to do.
inline constexpr int steps_per_thread = 4;

inline Index blocks_for(Index steps, int each = steps_per_thread) { return divide_up(steps, block_threads * each); }

/// This thread's `nth` step. Neighbouring threads take neighbouring steps.
__device__ inline Index step_of_thread(int nth, int each = steps_per_thread) {
  return (Index{blockIdx.x} * each + nth) * block_threads + threadIdx.x;
}

template <class Arguments>
cudaError_t start(void (*kernel)(Arguments), Index blocks, const Arguments& arguments, cudaStream_t stream) {
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  void* pointer = const_cast<Arguments*>(&arguments);
  return cudaLaunchKernel(kernel, static_cast<unsigned>(blocks), block_threads, &pointer, 0, stream);
}

}  // namespace tidemark::ops
