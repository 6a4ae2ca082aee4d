#include "backends/cuda/blas/count_from_zero.hpp"

namespace tidemark::ops {
namespace {

__global__ void count_from_zero_kernel(std::int64_t* position) { *position = *position > 0 ? *position - 1 : 0; }

}  // namespace

cudaError_t count_from_zero(std::int64_t* position, cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = 1;
  config.blockDim = 1;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, count_from_zero_kernel, position);
}

}  // namespace tidemark::ops
