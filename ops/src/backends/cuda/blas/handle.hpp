#pragma once

#include <cstddef>
#include <optional>

#include <cublas_v2.h>

#include "backends/cuda/handle_pool.hpp"
#include "backends/cuda/vendor.hpp"

namespace tidemark::ops {

template <>
Failure explain(cublasStatus_t status);

/// A stream's cuBLAS handle. It remembers its modes, so that a call pays only for those that change.
class CublasHandle {
 public:
  explicit CublasHandle(Queue& queue);

  /// For a routine that reads its coefficients from the host.
  cublasHandle_t for_vectors() { return pointing_to(CUBLAS_POINTER_MODE_HOST); }
  /// For one that stores a result on the device, and so need not wait for it.
  cublasHandle_t for_result();
  /// As for vectors, and with a workspace from the runtime.
  cublasHandle_t for_matrices();

 private:
  cublasHandle_t pointing_to(cublasPointerMode_t mode) {
    if (mode != pointer_mode_) [[unlikely]] {
      set_pointer_mode(mode);
    }
    return handle_;
  }
  void set_pointer_mode(cublasPointerMode_t mode);
  void set_workspace();

  Queue& queue_;
  PooledHandle<cublasHandle_t> handle_;
  std::optional<cublasPointerMode_t> pointer_mode_;  ///< at first, whatever its last stream left
  std::optional<Access<std::byte>> workspace_;
  bool has_graphs_workspace_ = false;  ///< in place of that one
};

}  // namespace tidemark::ops
