#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include <cusolverDn.h>

#include "backends/cuda/handle_pool.hpp"
#include "backends/cuda/vendor.hpp"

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

  static constexpr std::size_t max_pending = 4;
  using Infos = std::array<int, max_pending>;

  /// For the routine that is called next. The device's memory lasts for the op, and the rest until `wait` has waited.
  void prepare(const char* routine, Workspaces& work);
  /// Waits for the routines so far, and gives their `info`s in order. Throws SystemError if any is negative.
  ///
  /// Waiting after each of them would keep the host from queuing ahead, and the device would idle between its kernels.
  Infos wait();

 private:
  struct Pending {
    const char* routine;
    std::vector<std::byte> host_workspace;
  };

  Queue& queue_;
  PooledHandle<cusolverDnHandle_t> handle_;
  /// One for each that is pending. They are not scratch, as an op that throws leaves its routines to the next `wait`.
  Access<int> infos_;
  std::vector<Pending> pending_;
};

}  // namespace tidemark::ops
