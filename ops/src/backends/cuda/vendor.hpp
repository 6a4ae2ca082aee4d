#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

#include "tidemark/call.hpp"

#include "backends/interface/library_call.hpp"
#include "backends/interface/provider.hpp"

// How the CUDA provider calls NVIDIA's libraries: each call is timed under its own name, and its status is checked.
namespace tidemark::ops {

inline cudaStream_t native_stream(const Queue& queue) {
  return reinterpret_cast<cudaStream_t>(static_cast<std::uintptr_t>(queue.handle()));
}

struct Failure {
  std::string reason;
  bool out_of_memory = false;
};

/// Each library specialises this for its status, in which 0 is success.
template <class Status>
Failure explain(Status status);
template <>
Failure explain(cudaError_t status);

/// Throws OutOfMemory or SystemError: "cublasSaxpy_64 failed with CUBLAS_STATUS_INVALID_VALUE".
[[noreturn]] void throw_failure(std::string_view call, const Failure& failure);

template <Literal name, class Invoke>
void vendor_call(Invoke invoke) {
  const CallScope scope{library_call<name>};
  const auto status = invoke();
  if (static_cast<int>(scope.result(status)) != 0) [[unlikely]] {
    throw_failure(name.text.data(), explain(status));
  }
}

}  // namespace tidemark::ops

/// Calls a library's function under its name as it is written here, before any macro of the library's has changed it.
#define TIDEMARK_VENDOR(function, ...) ::tidemark::ops::vendor_call<#function>([&] { return function(__VA_ARGS__); })
