#pragma once

#include <cstdint>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// Arithmetic with cuDNN's signatures, for floating-point tensors in any layout. Broadcasting is by NumPy's rules, and a
// tensor whose factor `beta` is 0 is not read.
namespace tidemark::ops::dnn {

struct Addition {
  double alpha = 1;
  double beta = 1;
};

/// to = alpha·from + beta·to, where `from` is broadcast.
TIDEMARK_API void add(const Tensor& from, const Tensor& to, const Addition& factors, On stream);

struct Transformation {
  double alpha = 1;
  double beta = 0;
};

/// to = alpha·from + beta·to, between two layouts of the same extents.
TIDEMARK_API void transform(const Tensor& from, const Tensor& to, const Transformation& factors, On stream);

TIDEMARK_API void set(const Tensor& tensor, double value, On stream);

enum class Operation : std::uint8_t {
  add,
  multiply,
  min,
  max,
  sqrt,        ///< of the first operand alone
  complement,  ///< 1 minus the first operand
};

struct OpTensor {
  Operation operation = Operation::add;
  double alpha_a = 1;
  double alpha_b = 1;
  double beta = 0;
};

/// c = operation(alpha_a·a, alpha_b·b) + beta·c. b is broadcast to the extents of the others, and c may be a or b.
TIDEMARK_API void op_tensor(const Tensor& a, const Tensor& b, const Tensor& c, const OpTensor& parameters, On stream);
/// The same into a new tensor, so beta must be 0.
TIDEMARK_API Tensor op_tensor(const Tensor& a, const Tensor& b, const OpTensor& parameters, On stream);

enum class Statistic : std::uint8_t { sum, product, mean, min, max, norm_inf, norm_l1, norm_l2 };

struct Reduce {
  Statistic statistic = Statistic::sum;
  Dims axes;             ///< all of them unless given
  bool indices = false;  ///< only for min, max and norm_inf
};

struct Reduced {
  /// The reduced axes stay, with extent 1.
  Tensor values;
  /// If asked for, where each value was found: an i32 that counts through the reduced axes in C order.
  /// Both tensors are then in C order.
  Tensor indices;
};

/// Refuses the minimum or maximum of no elements.
TIDEMARK_API Reduced reduce(const Tensor& x, const Reduce& parameters, On stream);

}  // namespace tidemark::ops::dnn
