#pragma once

#include <cudnn.h>

#include "backends/cuda/vendor.hpp"
#include "tensor/view.hpp"

// Our types in cuDNN's terms.
namespace tidemark::ops {

template <>
Failure explain(cudnnStatus_t status);

namespace dnn {

cudnnDataType_t data_type(ElementType type);
/// 16-bit data is computed in f32.
inline cudnnDataType_t compute_type(ElementType type) {
  return type == ElementType::f64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

}  // namespace dnn
}  // namespace tidemark::ops
