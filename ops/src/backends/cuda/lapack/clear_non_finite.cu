#include "backends/cuda/kernels/loop_nest.hpp"
#include "backends/cuda/lapack/clear_non_finite.hpp"

namespace tidemark::ops {
namespace {

template <class T>
__global__ void clear_non_finite_kernel(T* elements, Index count, int* found) {
  const Index i = Index{blockIdx.x} * block_threads + threadIdx.x;
  if (i >= count || isfinite(elements[i])) return;
  elements[i] = 0;
  *found = 1;
}

}  // namespace

template <class T>
cudaError_t clear_non_finite(T* elements, Index count, int* found, cudaStream_t stream) {
  const cudaLaunchConfig_t config{static_cast<unsigned>(divide_up(count, block_threads)), block_threads, 0, stream};
  return cudaLaunchKernelEx(&config, clear_non_finite_kernel<T>, elements, count, found);
}

template cudaError_t clear_non_finite(float*, Index, int*, cudaStream_t);
template cudaError_t clear_non_finite(double*, Index, int*, cudaStream_t);

}  // namespace tidemark::ops
