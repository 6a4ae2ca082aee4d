#include <algorithm>

#include "backends/cuda/lapack/clear_triangle.hpp"

namespace tidemark::ops {
namespace {

constexpr unsigned block_size = 256;

/// A block to a column, so that the stores of a warp lie together.
template <class T>
__global__ void clear_triangle_kernel(T* matrix, Columns columns, bool above) {
  const std::int64_t column = blockIdx.x;
  const std::int64_t first = above ? 0 : column + 1;
  const std::int64_t end = above && column < columns.rows ? column : columns.rows;
  for (std::int64_t row = first + threadIdx.x; row < end; row += block_size) matrix[column * columns.leading + row] = 0;
}

}  // namespace

template <class T>
cudaError_t clear_triangle(T* matrix, Columns columns, bool above, cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(above ? columns.count : std::min(columns.count, columns.rows));
  config.blockDim = block_size;
  config.stream = stream;
  return cudaLaunchKernelEx(&config, clear_triangle_kernel<T>, matrix, columns, above);
}

template cudaError_t clear_triangle(float*, Columns, bool, cudaStream_t);
template cudaError_t clear_triangle(double*, Columns, bool, cudaStream_t);

}  // namespace tidemark::ops
