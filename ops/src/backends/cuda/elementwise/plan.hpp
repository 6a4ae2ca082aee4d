#pragma once

#include <array>

#include <cuda_runtime_api.h>

#include "tidemark/element.hpp"

#include "backends/cuda/kernels/loop_nest.hpp"
#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops {

/// The arguments of the element-wise kernel.
struct Mapping {
  Formula formula;
  ElementType type;
  /// Whether a step covers widest_access bytes. An input whose innermost stride is 0 then gives one element for all.
  bool packed;
  void* to;
  std::array<const void*, 2> inputs;  ///< null for the formula's number
  LoopNest<3> nest;                   ///< over `to` and the inputs
};

cudaError_t start_kernel(const Mapping& mapping, cudaStream_t stream);

}  // namespace tidemark::ops
