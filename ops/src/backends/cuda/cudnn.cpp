#include "backends/cuda/cudnn.hpp"

#include <algorithm>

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

std::array<int, max_rank> as_ints(const Dims& dims) {
  std::array<int, max_rank> values{};
  values.fill(1);
  std::ranges::transform(dims, values.begin(), [](Index value) { return static_cast<int>(value); });
  return values;
}

}  // namespace dnn
}  // namespace tidemark::ops
