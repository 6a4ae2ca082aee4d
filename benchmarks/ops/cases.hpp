#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "tidemark/ops/tensor.hpp"
#include "tidemark/stream.hpp"

namespace tidemark::bench {

/// A line of op_cases.txt, as op_cases.py has read it.
struct OpCase {
  std::string op;
  ElementType type = ElementType::f32;
  std::vector<ops::Layout> operands;
  ops::Dims axes;
  ops::Index window = 1;
  ops::Index stride = 1;
  ops::Index padding = 0;
  ops::Index groups = 1;
  std::string function;
};

/// Queues the op once, and returns its result.
using OpCall = std::function<ops::Tensor()>;

/// A packed tensor with the values that pytorch_ops.py gives the operand at that position. They lie between −1 and 1,
/// look random, and are exact in every type.
ops::Tensor make_operand(const Stream& stream, ElementType type, const ops::Layout& layout, std::size_t position);

/// Makes the operands, and whatever else is not to be timed. Throws std::invalid_argument if there is no such op.
OpCall prepare(const OpCase& op_case, const Stream& stream);

/// The bare library call under ops::axpy.
OpCall prepare_cublas_axpy(double alpha, const ops::Tensor& x, const ops::Tensor& y, const Stream& stream);

}  // namespace tidemark::bench
