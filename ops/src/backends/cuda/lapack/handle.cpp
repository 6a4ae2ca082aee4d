#include "backends/cuda/lapack/handle.hpp"

#include <string>
#include <utility>

namespace tidemark::ops {
namespace {

const Label info_label{"cuSOLVER info"};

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

CusolverHandle::CusolverHandle(Queue& queue)
    : queue_{queue},
      handle_{queue, "cusolver_handles", create_cusolver},
      infos_{queue.keep(max_pending * sizeof(int), info_label).reinterpret<int>()} {
  TIDEMARK_VENDOR(cusolverDnSetStream, handle_, native_stream(queue));
}

void CusolverHandle::prepare(const char* routine, Workspaces& work) {
  if (pending_.size() == max_pending) wait();
  work.device = queue_.scratch(work.device_bytes);
  work.info = &infos_[pending_.size()];
  // A routine that has nothing to report need not write it.
  if (pending_.empty()) queue_.device().fill(infos_.data(), std::byte{0}, sizeof(Infos), queue_.handle());
  pending_.push_back({routine, std::vector<std::byte>(work.host_bytes)});
  work.host = pending_.back().host_workspace.data();
}

CusolverHandle::Infos CusolverHandle::wait() {
  Infos infos{};
  if (pending_.empty()) return infos;
  queue_.device().copy(infos.data(), infos_.data(), pending_.size() * sizeof(int), queue_.handle());
  queue_.device().synchronize(queue_.handle());
  const std::vector<Pending> done = std::exchange(pending_, {});
  for (std::size_t i = 0; i < done.size(); ++i) {
    if (infos[i] >= 0) continue;
    throw SystemError{std::string{done[i].routine} + " refused its argument " + std::to_string(-infos[i])};
  }
  return infos;
}

}  // namespace tidemark::ops
