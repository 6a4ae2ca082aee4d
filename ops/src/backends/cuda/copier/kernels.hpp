#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/copier/plan.hpp"

namespace tidemark::ops {

cudaError_t start_kernel(const Move& move, cudaStream_t stream);
cudaError_t start_kernel(const Transposition& transposition, cudaStream_t stream);
cudaError_t start_kernel(const Conversion& conversion, cudaStream_t stream);

}  // namespace tidemark::ops
