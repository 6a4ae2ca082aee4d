#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define TIDEMARK_IN_KERNELS __device__
#else
#define TIDEMARK_IN_KERNELS
#endif

// What each element-wise op computes. Both providers compile this, so they cannot differ on the edge cases.
namespace tidemark::ops {

enum class Arithmetic : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  minimum,
  maximum,
  negate,
  abs,
  // The rest take no integers.
  exp,
  log,
  sqrt,
  // The activations of a, each with its gradient. That takes x, or y for sigmoid and tanh, and then dy.
  relu,
  relu_gradient,
  clipped_relu,
  clipped_relu_gradient,
  elu,
  elu_gradient,
  sigmoid,
  sigmoid_gradient,
  tanh,
  tanh_gradient,
  swish,
  swish_gradient,
};

/// to = arithmetic(alpha_a·a, alpha_b·b) + beta·to. Integers ignore the three factors.
struct Formula {
  Arithmetic arithmetic;
  double number = 0;       ///< every element of an input that has no data
  double coefficient = 0;  ///< of an activation
  double alpha_a = 1;
  double alpha_b = 1;
  double beta = 0;  ///< if it is 0, `to` is not read
};

/// The type in which sums and products of T wrap, if it is an integer.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
TIDEMARK_IN_KERNELS T negative_of(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
TIDEMARK_IN_KERNELS T magnitude_of(T a) {
  if constexpr (std::is_integral_v<T>) {
    return a < 0 ? negative_of(a) : a;
  } else {
    return std::abs(a);
  }
}

template <class T>
TIDEMARK_IN_KERNELS T scaled(T a, double factor) {
  if constexpr (std::is_integral_v<T>) {
    return a;
  } else {
    return a * static_cast<T>(factor);
  }
}

template <class T>
TIDEMARK_IN_KERNELS T quotient_of(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (b == -1) return negative_of(a);
  }
  return a / b;
}

/// For pooling. The first of equal maxima stays, and a NaN replaces anything.
template <class T>
TIDEMARK_IN_KERNELS bool replaces_maximum(T value, T maximum) {
  return value > maximum || std::isnan(value);
}

template <class T>
TIDEMARK_IN_KERNELS T sigmoid_of(T x) {
#ifdef __CUDA_ARCH__
  // This is within two units of the last place. A correctly rounded division would not keep up with memory.
  if constexpr (std::is_same_v<T, float>) return __fdividef(1, 1 + std::exp(-x));
#endif
  return 1 / (1 + std::exp(-x));
}

/// The part of `with_function` for floating point alone. The comparisons are those that let a NaN through.
template <class T, class Loop>
TIDEMARK_IN_KERNELS void with_real_function(Arithmetic arithmetic, T coefficient, Loop loop) {
  switch (arithmetic) {
    case Arithmetic::exp:
      return loop([](T a, T) { return std::exp(a); });
    case Arithmetic::log:
      return loop([](T a, T) { return std::log(a); });
    case Arithmetic::sqrt:
      return loop([](T a, T) { return std::sqrt(a); });
    case Arithmetic::relu:
      return loop([](T x, T) { return x < 0 ? 0 : x; });
    case Arithmetic::relu_gradient:
      return loop([](T x, T dy) { return x <= 0 ? 0 : dy; });
    case Arithmetic::clipped_relu:
      return loop([=](T x, T) { return x < 0 ? 0 : (x > coefficient ? coefficient : x); });
    case Arithmetic::clipped_relu_gradient:
      return loop([=](T x, T dy) { return x <= 0 || x > coefficient ? 0 : dy; });
    case Arithmetic::elu:
      return loop([=](T x, T) {
        const T below = coefficient * std::expm1(x);  // for every x, as a branch would cost a GPU more
        return x > 0 ? x : below;
      });
    case Arithmetic::elu_gradient:
      return loop([=](T x, T dy) { return x >= 0 ? dy : dy * coefficient * std::exp(x); });
    case Arithmetic::sigmoid:
      return loop([](T x, T) { return sigmoid_of(x); });
    case Arithmetic::sigmoid_gradient:
      return loop([](T y, T dy) { return dy * y * (1 - y); });
    case Arithmetic::tanh:
      return loop([](T x, T) { return std::tanh(x); });
    case Arithmetic::tanh_gradient:
      return loop([](T y, T dy) { return dy * (1 - y * y); });
    case Arithmetic::swish:
      return loop([=](T x, T) { return x * sigmoid_of(coefficient * x); });
    case Arithmetic::swish_gradient:
      return loop([=](T x, T dy) {
        const T gate = sigmoid_of(coefficient * x);
        return dy * gate * (1 + coefficient * x * (1 - gate));
      });
    default:
      break;
  }
}

/// Calls `loop` with the formula's function from two T to one. An op with one operand ignores the second.
template <class T, class Loop>
TIDEMARK_IN_KERNELS void with_function(const Formula& formula, Loop loop) {
  using W = Wrapping<T>;
  switch (formula.arithmetic) {
    case Arithmetic::add:
      return loop([](T a, T b) { return static_cast<T>(static_cast<W>(a) + static_cast<W>(b)); });
    case Arithmetic::subtract:
      return loop([](T a, T b) { return static_cast<T>(static_cast<W>(a) - static_cast<W>(b)); });
    case Arithmetic::multiply:
      return loop([](T a, T b) { return static_cast<T>(static_cast<W>(a) * static_cast<W>(b)); });
    case Arithmetic::divide:
      return loop([](T a, T b) { return quotient_of(a, b); });
    case Arithmetic::minimum:
      return loop([](T a, T b) { return a < b || a != a ? a : b; });  // NOLINT(misc-redundant-expression): NaN
    case Arithmetic::maximum:
      return loop([](T a, T b) { return a > b || a != a ? a : b; });  // NOLINT(misc-redundant-expression): NaN
    case Arithmetic::negate:
      return loop([](T a, T) { return negative_of(a); });
    case Arithmetic::abs:
      return loop([](T a, T) { return magnitude_of(a); });
    default:
      if constexpr (std::is_floating_point_v<T>) {
        with_real_function(formula.arithmetic, static_cast<T>(formula.coefficient), loop);
      }
  }
}

}  // namespace tidemark::ops
