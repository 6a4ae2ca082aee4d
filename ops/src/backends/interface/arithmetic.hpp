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

enum class Arithmetic : std::uint8_t { add, subtract, multiply, divide, minimum, maximum, negate, abs, exp, log, sqrt };

/// The type in which sums and products of T wrap, if it is an integer.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;

template <class T>
TIDEMARK_IN_KERNELS T negative_of(T a) {
  return static_cast<T>(-static_cast<Wrapping<T>>(a));
}

template <class T>
TIDEMARK_IN_KERNELS T quotient_of(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return 0;
    if (b == -1) return negative_of(a);
  }
  return a / b;
}

/// Calls `loop` with the function from two T to one. An op with one operand ignores the second.
template <class T, class Loop>
TIDEMARK_IN_KERNELS void with_function(Arithmetic arithmetic, Loop loop) {
  using W = Wrapping<T>;
  switch (arithmetic) {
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
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    loop([](T a, T) { return a < 0 ? negative_of(a) : a; });  // abs is all that is left for them
  } else {
    if (arithmetic == Arithmetic::abs) loop([](T a, T) { return std::abs(a); });
    if (arithmetic == Arithmetic::exp) loop([](T a, T) { return std::exp(a); });
    if (arithmetic == Arithmetic::log) loop([](T a, T) { return std::log(a); });
    if (arithmetic == Arithmetic::sqrt) loop([](T a, T) { return std::sqrt(a); });
  }
}

}  // namespace tidemark::ops
