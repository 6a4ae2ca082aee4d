#include "backends/cuda/cudnn.hpp"

namespace tidemark::ops {

template <>
Failure explain(cudnnStatus_t status) {
  return {cudnnGetErrorString(status), status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
                                           status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED};
}

namespace dnn {

cudnnDataType_t data_type(ElementType type) {
  if (type == ElementType::f16) return CUDNN_DATA_HALF;
  return type == ElementType::bf16 ? CUDNN_DATA_BFLOAT16 : compute_type(type);
}

}  // namespace dnn
}  // namespace tidemark::ops
