#pragma once

#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops {

/// What a softmax, or its gradient, must know of a line of elements before it can give the result for any of them.
/// Both providers compile this. An element is x in the forward direction, and y with dy in the backward.
///
/// Forward, `sum` is of exp(x − top), so call `raise_top` with each x before `add`. A line with NaN, +∞ or nothing but
/// −∞ gives NaN throughout.
template <class Real, bool backward>
struct SoftmaxLine {
  /// The top is finite, so that a stretch of −∞ adds zeros and not NaN.
  TIDEMARK_IN_KERNELS static SoftmaxLine empty() { return {std::numeric_limits<Real>::lowest(), 0}; }

  TIDEMARK_IN_KERNELS void raise_top(Real value) {
    if constexpr (!backward) {
      const Real raised = std::fmax(top, value);
      sum *= exponential(top - raised);
      top = raised;
    }
  }

  TIDEMARK_IN_KERNELS void add(bool log, Real element, [[maybe_unused]] Real dy) {
    if constexpr (backward) {
      sum += dy * (log ? 1 : element);
    } else {
      sum += exponential(element - top);
    }
  }

  /// With another stretch of the same line.
  TIDEMARK_IN_KERNELS void merge(SoftmaxLine other) {
    raise_top(other.top);
    other.raise_top(top);
    sum += other.sum;
  }

  /// Call it once, between the last `add` and the first `result`. Forward, `sum` then holds the normalising term.
  TIDEMARK_IN_KERNELS void close(bool log) {
    if constexpr (!backward) sum = log ? std::log(sum) : 1 / sum;
  }

  TIDEMARK_IN_KERNELS Real result(bool log, Real element, [[maybe_unused]] Real dy) const {
    if constexpr (backward) {
      return log ? dy - exponential(element) * sum : element * (dy - sum);
    } else {
      return log ? element - top - sum : exponential(element - top) * sum;
    }
  }

  /// Of a value that is at most 0. A GPU's own instruction errs by about as much as rounding that value has already,
  /// and gives 0 below 2^−126.
  TIDEMARK_IN_KERNELS static Real exponential(Real value) {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_same_v<Real, float>) {
      asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(value * std::numbers::log2e_v<float>));
      return value;
    }
#endif
    return std::exp(value);
  }

  Real top;
  Real sum;
};

}  // namespace tidemark::ops
