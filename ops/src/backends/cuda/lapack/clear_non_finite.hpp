#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace tidemark::ops {

/// Queues a kernel that replaces each NaN or Inf with 0, and sets `found` to 1 if there is any. For float and double.
template <class T>
cudaError_t clear_non_finite(T* elements, std::int64_t count, int* found, cudaStream_t stream);

}  // namespace tidemark::ops
