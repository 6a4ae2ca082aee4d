#include "backends/cuda/vendor.hpp"

#include <fmt/format.h>

#include "tidemark/error.hpp"

namespace tidemark::ops {

template <>
Failure explain(cudaError_t status) {
  return {fmt::format("{} ({})", cudaGetErrorName(status), cudaGetErrorString(status)),
          status == cudaErrorMemoryAllocation};
}

void throw_failure(std::string_view call, const Failure& failure) {
  const std::string message = fmt::format("{} failed with {}", call, failure.reason);
  if (failure.out_of_memory) throw OutOfMemory{message};
  throw SystemError{message};
}

}  // namespace tidemark::ops
