#pragma once

#include <array>
#include <limits>

#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/reduce.hpp"

#include "ops/support/fixture.hpp"

// The ops as tables, for the tests that treat them alike.
namespace tidemark::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr std::array integers{ElementType::i32, ElementType::i64};

struct BinaryOp {
  const char* name;
  Tensor (*make)(ops::Term, ops::Term, ops::On);
  void (*into)(const ops::Term&, const ops::Term&, const Tensor&, ops::On);
};
inline constexpr std::array binary_ops{BinaryOp{"add", ops::add, ops::add},
                                       BinaryOp{"subtract", ops::subtract, ops::subtract},
                                       BinaryOp{"multiply", ops::multiply, ops::multiply},
                                       BinaryOp{"minimum", ops::minimum, ops::minimum},
                                       BinaryOp{"maximum", ops::maximum, ops::maximum},
                                       BinaryOp{"divide", ops::divide, ops::divide}};

struct UnaryOp {
  const char* name;
  Tensor (*make)(Tensor, ops::On);
  void (*into)(const Tensor&, const Tensor&, ops::On);
};
inline constexpr std::array unary_ops{UnaryOp{"negate", ops::negate, ops::negate}, UnaryOp{"abs", ops::abs, ops::abs},
                                      UnaryOp{"exp", ops::exp, ops::exp}, UnaryOp{"log", ops::log, ops::log},
                                      UnaryOp{"sqrt", ops::sqrt, ops::sqrt}};

struct Reduction {
  const char* name;
  Tensor (*along)(const Tensor&, const ops::Axes&, ops::On);
  Tensor (*whole)(const Tensor&, ops::On);
  bool takes_integers;
};
inline constexpr std::array reductions{Reduction{"sum", ops::sum, ops::sum, true},
                                       Reduction{"mean", ops::mean, ops::mean, false},
                                       Reduction{"min", ops::min, ops::min, true},
                                       Reduction{"max", ops::max, ops::max, true},
                                       Reduction{"argmin", ops::argmin, ops::argmin, true},
                                       Reduction{"argmax", ops::argmax, ops::argmax, true},
                                       Reduction{"norm_l1", ops::norm_l1, ops::norm_l1, false},
                                       Reduction{"norm_l2", ops::norm_l2, ops::norm_l2, false},
                                       Reduction{"norm_inf", ops::norm_inf, ops::norm_inf, false}};

}  // namespace tidemark::test
