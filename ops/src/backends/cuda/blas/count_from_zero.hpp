#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

namespace tidemark::ops {

/// Queues a kernel that turns a position that counts from 1 into one that counts from 0. No position at all gives 0.
cudaError_t count_from_zero(std::int64_t* position, cudaStream_t stream);

}  // namespace tidemark::ops
