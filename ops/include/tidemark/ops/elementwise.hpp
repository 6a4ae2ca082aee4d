#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// Arithmetic on each element, for f64, f32, f16, bf16, i32 and i64. An op's tensors have one type, and broadcast by
// NumPy's rules. f16 and bf16 are worked in f32, and rounded once.
//
// The form that returns a tensor puts it in an operand's memory if that is a temporary which nothing else holds, has
// the result's extents and fills its buffer. So `exp(add(a, b, s), s)` allocates once, and `x = add(std::move(x), b,
// s)` not at all. In the form that takes `out`, that may be one of the operands, and they are broadcast to it.
//
// Integers wrap on overflow. Their division cuts towards zero, and gives 0 for a divisor of 0.
namespace tidemark::ops {

/// A tensor, or a number that stands for every element. Beside an integer tensor the number must be a value of that
/// type, and of a double. It is only ever a parameter, and at most one of an op's two is a number.
struct Term {
  Term(Tensor elements) : tensor{std::move(elements)} {}
  Term(const AnyBuffer& elements) : tensor{elements} {}
  Term(double value) : number{value} {}
  template <std::integral Integer>
  Term(Integer value)
      : number{static_cast<double>(value)},
        rounded{static_cast<long double>(value) != static_cast<long double>(static_cast<double>(value))} {}

  Tensor tensor;
  std::optional<double> number;
  bool rounded = false;  ///< whether the number was an integer that no double holds
};

TIDEMARK_API Tensor add(Term a, Term b, On stream);
TIDEMARK_API Tensor subtract(Term a, Term b, On stream);
TIDEMARK_API Tensor multiply(Term a, Term b, On stream);
TIDEMARK_API Tensor divide(Term a, Term b, On stream);
/// These two give NaN if either is NaN.
TIDEMARK_API Tensor minimum(Term a, Term b, On stream);
TIDEMARK_API Tensor maximum(Term a, Term b, On stream);

TIDEMARK_API Tensor negate(Tensor a, On stream);
TIDEMARK_API Tensor abs(Tensor a, On stream);
/// These three take no integers.
TIDEMARK_API Tensor exp(Tensor a, On stream);
TIDEMARK_API Tensor log(Tensor a, On stream);
TIDEMARK_API Tensor sqrt(Tensor a, On stream);

TIDEMARK_API void add(const Term& a, const Term& b, const Tensor& out, On stream);
TIDEMARK_API void subtract(const Term& a, const Term& b, const Tensor& out, On stream);
TIDEMARK_API void multiply(const Term& a, const Term& b, const Tensor& out, On stream);
TIDEMARK_API void divide(const Term& a, const Term& b, const Tensor& out, On stream);
TIDEMARK_API void minimum(const Term& a, const Term& b, const Tensor& out, On stream);
TIDEMARK_API void maximum(const Term& a, const Term& b, const Tensor& out, On stream);

TIDEMARK_API void negate(const Tensor& a, const Tensor& out, On stream);
TIDEMARK_API void abs(const Tensor& a, const Tensor& out, On stream);
TIDEMARK_API void exp(const Tensor& a, const Tensor& out, On stream);
TIDEMARK_API void log(const Tensor& a, const Tensor& out, On stream);
TIDEMARK_API void sqrt(const Tensor& a, const Tensor& out, On stream);

}  // namespace tidemark::ops
