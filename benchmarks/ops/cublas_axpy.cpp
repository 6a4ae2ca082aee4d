#include <memory>
#include <stdexcept>
#include <string>

#include <cublas_v2.h>

#include "tidemark/cuda.hpp"

#include "ops/cases.hpp"

namespace tidemark::bench {
namespace {

void require_success(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error{std::string{"cuBLAS: "} + cublasGetStatusName(status)};
}

/// Nothing is spilled here, so the address stays good.
float* address_of(const ops::Tensor& tensor, const Stream& stream) {
  const std::optional<AnyBuffer>& buffer = tensor.buffer();
  return static_cast<float*>(buffer ? static_cast<void*>(buffer->write_bytes(stream).data()) : tensor.wrapped());
}

}  // namespace

OpCall prepare_cublas_axpy(double alpha, const ops::Tensor& x, const ops::Tensor& y, const Stream& stream) {
  cublasHandle_t made = nullptr;
  require_success(cublasCreate(&made));
  const std::shared_ptr<cublasContext> handle{made, cublasDestroy};
  require_success(cublasSetStream(made, native(stream)));
  return [handle, x, y, factor = static_cast<float>(alpha), from = address_of(x, stream), to = address_of(y, stream)] {
    require_success(cublasSaxpy(handle.get(), static_cast<int>(x.size()), &factor, from, 1, to, 1));
    return y;
  };
}

}  // namespace tidemark::bench
