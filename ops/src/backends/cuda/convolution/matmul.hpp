#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "backends/cuda/convolution/algorithms.hpp"

namespace tidemark::ops::convolution {

/// D = A·B for each of a batch, where A is m × k, B is k × n, and all three are dense and in C order.
struct Matmul {
  struct Factor {
    bool transposed = false;  ///< whether memory holds its transpose
    bool shared = false;      ///< whether the whole batch has the same one
  };

  ElementType type{};
  ElementType result_type{};
  Index m = 1, n = 1, k = 1;
  Index batch = 1;
  Factor a, b;
  /// With a bias for each of D's columns.
  std::optional<Clamp> epilogue;
  bool tf32 = false;
};

struct MatmulPlan {
  std::string name;  ///< as an Algorithm's
  std::size_t scratch_bytes = 0;
  /// It takes the bias, the scratch memory and the stream from the operands.
  std::function<void(const void* a, const void* b, void* d, const Operands&)> run;
};

/// The best of cuBLASLt's plans, by its heuristics. They sum in f32, and give the same bits every time.
std::vector<MatmulPlan> plans_for(const Matmul& matmul, cublasLtHandle_t handle, std::size_t scratch_limit,
                                  std::size_t breadth);

}  // namespace tidemark::ops::convolution
