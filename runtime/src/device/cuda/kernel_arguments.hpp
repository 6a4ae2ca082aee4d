#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <cuda.h>

namespace tidemark::cuda {

/// The bytes of each argument of a launch that has just succeeded. There are none if the driver cannot say how large
/// they are.
class KernelArguments {
 public:
  /// Any further ones are left out.
  static constexpr std::size_t max_count = 32;

  /// As given to cuLaunchKernel.
  KernelArguments(CUfunction kernel, void** parameters, void** extra);

  std::span<const std::span<const std::byte>> all() const { return std::span{arguments_}.first(count_); }

 private:
  std::array<std::span<const std::byte>, max_count> arguments_;
  std::size_t count_ = 0;
};

}  // namespace tidemark::cuda
