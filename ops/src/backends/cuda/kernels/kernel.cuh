#pragma once

#include <cstddef>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include "backends/cuda/kernels/loop_nest.hpp"

// What all of our kernels share.
namespace tidemark::ops {

/// On a multiprocessor. As a launch bound it caps the registers, so that enough loads are in flight.
inline constexpr int resident_blocks = 4;

/// Neighbouring elements that one instruction loads or stores.
template <class T, int lanes>
struct alignas(sizeof(T) * lanes) Pack {
  T lane[lanes];
};

/// A pack stays in whole registers until it is used. Taking it apart any sooner would wait for the load.
template <class T, int lanes>
using Raw = std::conditional_t<lanes == 1, T, uint4>;

/// From memory that the kernel does not write.
template <int lanes, class T>
__device__ Raw<T, lanes> load_raw(const T* address) {
  return __ldg(reinterpret_cast<const Raw<T, lanes>*>(address));
}

template <class T, int lanes>
__device__ Pack<T, lanes> unpack(const Raw<T, lanes>& raw) {
  Pack<T, lanes> pack;
  memcpy(&pack, &raw, sizeof pack);
  return pack;
}

template <class Integer, std::size_t count, std::size_t many>
__device__ auto locate_as(const LoopNest<count>& nest, std::array<Integer, many> left) {
  Integer offsets[many][count] = {};
  const auto move = [&](std::size_t nth, unsigned loop, Integer index) {
#pragma unroll
    for (std::size_t i = 0; i < count; ++i) offsets[nth][i] += index * Integer(nest.loops[loop].strides[i]);
  };

  const unsigned outermost = nest.depth - 1;
#pragma unroll 1
  for (unsigned loop = 0; loop < outermost; ++loop) {
#pragma unroll
    for (std::size_t nth = 0; nth < many; ++nth) {
      const Integer outer = nest.loops[loop].extent.quotient(left[nth]);
      move(nth, loop, left[nth] - outer * Integer(nest.loops[loop].extent.value()));
      left[nth] = outer;
    }
  }
  std::array<typename LoopNest<count>::Offsets, many> places;
#pragma unroll
  for (std::size_t nth = 0; nth < many; ++nth) {
    move(nth, outermost, left[nth]);
    for (std::size_t i = 0; i < count; ++i) places[nth][i] = offsets[nth][i];
  }
  return places;
}

/// Where the nest, which has at least one loop, is in each array after `step` steps.
template <std::size_t count>
__device__ typename LoopNest<count>::Offsets locate(const LoopNest<count>& nest, Index step) {
  return locate_as(nest, std::array{step})[0];
}

/// A thread that takes several steps loads for all of them before it stores, so that memory has enough to do.
inline constexpr int steps_per_thread = 4;

inline Index blocks_for(Index steps, int each = steps_per_thread) { return divide_up(steps, block_threads * each); }

/// This thread's `nth` step. Neighbouring threads take neighbouring steps.
__device__ inline Index step_of_thread(int nth, int each = steps_per_thread) {
  return (Index{blockIdx.x} * each + nth) * block_threads + threadIdx.x;
}

/// Where each of them is. A thread with too few gets the nest's last step again.
template <int each = steps_per_thread, std::size_t count>
__device__ auto places_of_thread(const LoopNest<count>& nest) {
  if (nest.narrow) {
    std::array<std::int32_t, each> steps;
    for (int nth = 0; nth < each; ++nth) steps[nth] = min(unsigned(step_of_thread(nth, each)), unsigned(nest.size - 1));
    return locate_as(nest, steps);
  }
  std::array<Index, each> steps;
  for (int nth = 0; nth < each; ++nth) steps[nth] = min(step_of_thread(nth, each), nest.size - 1);
  return locate_as(nest, steps);
}

template <class Arguments>
cudaError_t start(void (*kernel)(Arguments), Index blocks, const Arguments& arguments, cudaStream_t stream) {
  if (blocks > INT32_MAX) return cudaErrorInvalidConfiguration;
  void* pointer = const_cast<Arguments*>(&arguments);
  return cudaLaunchKernel(kernel, static_cast<unsigned>(blocks), block_threads, &pointer, 0, stream);
}

}  // namespace tidemark::ops
