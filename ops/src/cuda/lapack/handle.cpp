#include "cuda/lapack/handle.hpp"

#include <string>

namespace tidemark::ops {
namespace {

/// cuSOLVER has no call for this.
std::string status_name(cusolverStatus_t status) {
  switch (status) {
    case CUSOLVER_STATUS_NOT_INITIALIZED:
      return "CUSOLVER_STATUS_NOT_INITIALIZED";
    case CUSOLVER_STATUS_ALLOC_FAILED:
      return "CUSOLVER_STATUS_ALLOC_FAILED";
    case CUSOLVER_STATUS_INVALID_VALUE:
      return "CUSOLVER_STATUS_INVALID_VALUE";
    case CUSOLVER_STATUS_EXECUTION_FAILED:
      return "CUSOLVER_STATUS_EXECUTION_FAILED";
    case CUSOLVER_STATUS_INTERNAL_ERROR:
      return "CUSOLVER_STATUS_INTERNAL_ERROR";
    case CUSOLVER_STATUS_NOT_SUPPORTED:
      return "CUSOLVER_STATUS_NOT_SUPPORTED";
    default:
      return "cuSOLVER's status " + std::to_string(status);
  }
}

cusolverDnHandle_t create_cusolver() {
  cusolverDnHandle_t handle = nullptr;
  TIDEMARK_VENDOR(cusolverDnCreate, &handle);
  return handle;
}

}  // namespace

template <>
Failure explain(cusolverStatus_t status) {
  return {status_name(status), status == CUSOLVER_STATUS_ALLOC_FAILED};
}

CusolverHandle::CusolverHandle(Queue& queue) : queue_{queue}, handle_{queue, "cusolver_handles", create_cusolver} {
  TIDEMARK_VENDOR(cusolverDnSetStream, handle_, native_stream(queue));
}

void CusolverHandle::prepare(Workspaces& work) {
  if (host_workspace_.size() < work.host_bytes) host_workspace_.resize(work.host_bytes);
  work.host = host_workspace_.data();
  work.device = queue_.scratch(work.device_bytes);
  work.info = static_cast<int*>(queue_.scratch(sizeof(int)));
  // A routine that has nothing to report need not write it.
  queue_.device().fill(work.info, std::byte{0}, sizeof(int), queue_.handle());
}

int CusolverHandle::finish(const char* routine, const Workspaces& work) {
  int info = 0;
  queue_.device().copy(&info, work.info, sizeof(int), queue_.handle());
  queue_.device().synchronize(queue_.handle());
  if (info < 0) throw SystemError{std::string{routine} + " refused its argument " + std::to_string(-info)};
  return info;
}

}  // namespace tidemark::ops
