#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace tidemark::ops {

/// A matrix with dense columns, whose extents are from 1 to 2^31 − 1.
struct Columns {
  std::int64_t rows;
  std::int64_t count;
  std::int64_t leading;
};

/// Queues a kernel that sets what lies above the diagonal, or what lies below it, to 0. For float and double.
template <class T>
cudaError_t clear_triangle(T* matrix, Columns columns, bool above, cudaStream_t stream);

}  // namespace tidemark::ops
