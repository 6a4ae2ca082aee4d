#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/reducer/plan.hpp"

namespace tidemark::ops {

/// Starts the second kernel too, if there are partials to merge.
cudaError_t start_kernel(const ReductionPlan& folding, cudaStream_t stream);

}  // namespace tidemark::ops
