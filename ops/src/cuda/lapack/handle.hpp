#pragma once

#include <cstddef>
#include <vector>

#include <cusolverDn.h>

#include "cuda/handle_pool.hpp"
#include "cuda/vendor.hpp"

namespace tidemark::ops {

template <>
Failure explain(cusolverStatus_t status);

/// A stream's cuSOLVER handle, with what each routine needs around it: workspaces before, and its `info` after.
class CusolverHandle {
 public:
  /// The sizes, in bytes, are the routine's to say. `prepare` does the rest.
  struct Workspaces {
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    void* device = nullptr;
    void* host = nullptr;
    int* info = nullptr;
  };

  explicit CusolverHandle(Queue& queue);

  operator cusolverDnHandle_t() const noexcept { return handle_; }

  /// The memory lasts until the next `prepare` or the end of the op.
  void prepare(Workspaces& work);
  /// Waits for the routine. Throws SystemError for a negative `info`.
  int finish(const char* routine, const Workspaces& work);

 private:
  Queue& queue_;
  PooledHandle<cusolverDnHandle_t> handle_;
  std::vector<std::byte> host_workspace_;
};

}  // namespace tidemark::ops
