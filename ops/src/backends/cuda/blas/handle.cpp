#include "backends/cuda/blas/handle.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/units.hpp"

namespace tidemark::ops {
namespace {

const Label workspace_label{"cuBLAS workspace"};

/// With less than the first, some routines fail. The second is what NVIDIA advises for Hopper.
constexpr std::size_t least_workspace = 16_KiB;
constexpr std::size_t most_workspace = 32_MiB;

cublasHandle_t create_cublas() {
  cublasHandle_t handle = nullptr;
  TIDEMARK_VENDOR(cublasCreate, &handle);
  // Otherwise the partial sums of a 16-bit product may be rounded to 16 bits. TF32 is chosen call by call, so this
  // mode never changes.
  TIDEMARK_VENDOR(cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  return handle;
}

}  // namespace

template <>
Failure explain(cublasStatus_t status) {
  return {cublasGetStatusName(status), status == CUBLAS_STATUS_ALLOC_FAILED};
}

CublasHandle::CublasHandle(Queue& queue) : queue_{queue}, handle_{queue, "cublas_handles", create_cublas} {
  // This also makes it forget the workspace that went with its last stream.
  TIDEMARK_VENDOR(cublasSetStream, handle_, native_stream(queue));
}

cublasHandle_t CublasHandle::for_result() {
  // These routines need little, so outside a graph they make do with cuBLAS's own workspace until ours is set.
  if (queue_.is_captured() || has_graphs_workspace_) [[unlikely]] {
    set_workspace();
  }
  return pointing_to(CUBLAS_POINTER_MODE_DEVICE);
}

cublasHandle_t CublasHandle::for_matrices() {
  set_workspace();
  return for_vectors();
}

void CublasHandle::set_workspace() {
  const std::size_t bytes = std::clamp(queue_.settings().scratch_limit, least_workspace, most_workspace);
  if (queue_.is_captured()) {
    // A graph may run beside this stream's later work, and after the stream has gone.
    TIDEMARK_VENDOR(cublasSetWorkspace, handle_, queue_.shared_scratch(bytes), bytes);
  } else if (!workspace_ || workspace_->size() != bytes) {
    // The old one goes last, so that a failure leaves the handle with memory that is still there.
    Access<std::byte> fresh = queue_.keep(bytes, workspace_label);
    TIDEMARK_VENDOR(cublasSetWorkspace, handle_, fresh.data(), bytes);
    workspace_.emplace(std::move(fresh));
  } else if (has_graphs_workspace_) {
    TIDEMARK_VENDOR(cublasSetWorkspace, handle_, workspace_->data(), bytes);
  }
  has_graphs_workspace_ = queue_.is_captured();
}

void CublasHandle::set_pointer_mode(cublasPointerMode_t mode) {
  TIDEMARK_VENDOR(cublasSetPointerMode, handle_, mode);
  pointer_mode_ = mode;
}

}  // namespace tidemark::ops
