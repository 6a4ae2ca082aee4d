// The passes that complete another kernel's result.

#include <algorithm>
#include <bit>

#include "backends/cuda/convolution/kernels.hpp"
#include "backends/cuda/kernels/kernel.cuh"
#include "backends/cuda/kernels/numbers.cuh"

namespace tidemark::ops::convolution {
namespace {

template <class T>
struct EpilogueArguments : Epilogue {
  const T* bias;
  T* y;
};

template <class T>
__global__ void __launch_bounds__(block_threads) bias_clamp(const EpilogueArguments<T> job) {
  constexpr int lanes = pack_lanes<T>;
  if (step_of_thread(0, 1) * lanes >= job.size) return;
  const int first = step_of_thread(0, 1) * lanes;
  const int channels = job.channels.value();
  const int stride = job.channel_stride.value();
  const int run = job.channel_stride.quotient(first);
  int channel = run - job.channels.quotient(run) * channels;
  int within = first - run * stride;
  const auto finish_next = [&](Worked<T> value) {
    const Worked<T> finished = job.clamp(value + Worked<T>(job.bias[channel]));
    if (++within == stride) {
      within = 0;
      if (++channel == channels) channel = 0;
    }
    return finished;
  };

  if (first + lanes > job.size) {
    for (int i = first; i < job.size; ++i) job.y[i] = finish_next(job.y[i]);
    return;
  }
  auto* const place = reinterpret_cast<uint4*>(job.y + first);
  const Pack<T, lanes> pack = unpack<T, lanes>(uint4{*place});
  Worked<T> values[lanes];
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) values[lane] = finish_next(pack.lane[lane]);
  *place = std::bit_cast<uint4>(rounded<T, lanes>(values));
}

constexpr int most_summing_threads = 1024;
/// Of the parts, by one thread, unless there are too many for that.
constexpr int loads_in_flight = 8;

/// A column of the block's threads takes one element.
template <class T>
__global__ void __launch_bounds__(most_summing_threads)
    sum_parts(const PartialSums sums, const float* parts, T* result) {
  __shared__ float staged[most_summing_threads];
  const Index element = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  float sum = 0;
  if (element < sums.size) {
#pragma unroll loads_in_flight
    for (int part = threadIdx.y; part < sums.parts; part += blockDim.y) sum += parts[part * sums.size + element];
  }
  staged[threadIdx.y * blockDim.x + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.y != 0 || element >= sums.size) return;
  for (unsigned row = 1; row < blockDim.y; ++row) sum += staged[row * blockDim.x + threadIdx.x];
  result[element] = T(sum);
}

}  // namespace

cudaError_t start_kernel(const Epilogue& epilogue, const void* bias, void* y, cudaStream_t stream) {
  return with_floating_type(epilogue.type, [&]<class T>(T) {
    const EpilogueArguments<T> arguments{epilogue, static_cast<const T*>(bias), static_cast<T*>(y)};
    return start(bias_clamp<T>, blocks_for(divide_up(epilogue.size, pack_lanes<T>), 1), arguments, stream);
  });
}

cudaError_t start_kernel(const PartialSums& sums, const void* parts, void* result, cudaStream_t stream) {
  const unsigned rows = std::min<Index>(std::bit_ceil<std::uint64_t>(divide_up(sums.parts, loads_in_flight)),
                                        most_summing_threads / warp_threads);
  const dim3 block{std::max<unsigned>(block_threads / rows, warp_threads), rows};
  return with_floating_type(sums.type, [&]<class T>(T) {
    void* arguments[]{const_cast<PartialSums*>(&sums), &parts, &result};
    return cudaLaunchKernel(sum_parts<T>, divide_up(sums.size, block.x), block, arguments, 0, stream);
  });
}

}  // namespace tidemark::ops::convolution
