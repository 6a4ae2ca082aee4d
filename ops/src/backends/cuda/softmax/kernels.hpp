#pragma once

#include <cuda_runtime_api.h>

#include "backends/cuda/softmax/plan.hpp"

namespace tidemark::ops {

/// Whether the kernels that the current device runs were compiled with thread block clusters.
cudaError_t softmax_has_clusters(bool* answer);

/// Queues both launches of a plan that has two.
cudaError_t start_kernel(const SoftmaxPlan& plan, cudaStream_t stream);

}  // namespace tidemark::ops
