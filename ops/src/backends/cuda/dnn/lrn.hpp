#pragma once

#include <cuda_runtime_api.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"
#include "backends/interface/lrn_formula.hpp"

namespace tidemark::ops {

/// The arguments of the LRN kernel. Its tensors are dense, with the extents [any, length, stride].
struct LrnPlan {
  LrnFormula formula;
  ElementType type;
  const void* x;
  const void* y;  ///< this and `dy` are null in the forward direction
  const void* dy;
  void* to;
  Index size;
  Divisor length;
  Divisor stride;
};

cudaError_t start_kernel(const LrnPlan& plan, cudaStream_t stream);

}  // namespace tidemark::ops
