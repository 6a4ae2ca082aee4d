#pragma once

#include <cmath>

#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops {

/// A sum of squares that neither overflows nor underflows unless its root does. As in Blue's algorithm, an element is
/// small, medium or large, and is scaled accordingly. The sum is kept at the scale of its largest element.
///
/// Both providers compile it. It is trivial, so that kernels can keep it in shared memory; `{}` is the empty sum.
struct SumOfSquares {
  TIDEMARK_IN_KERNELS static SumOfSquares of(double element) {
    const double magnitude = std::abs(element);
    const int range = magnitude > 0x1p480 ? 2 : magnitude > 0x1p-120 ? 1 : 0;
    const double scaled = element * scale_for(range);
    return {scaled * scaled, range};
  }

  TIDEMARK_IN_KERNELS friend SumOfSquares operator+(SumOfSquares a, SumOfSquares b) {
    const int range = a.range > b.range ? a.range : b.range;
    return {a.sum_at(range) + b.sum_at(range), range};
  }

  TIDEMARK_IN_KERNELS double root() const { return std::sqrt(sum) / scale_for(range); }

  double sum;
  int range;  ///< 0 for small, 1 for medium and 2 for large

 private:
  TIDEMARK_IN_KERNELS static double scale_for(int range) { return range == 0 ? 0x1p600 : range == 1 ? 1 : 0x1p-600; }

  /// Beside a large element, small ones add nothing but a NaN.
  TIDEMARK_IN_KERNELS double sum_at(int higher) const {
    const double ratio = higher == range ? 1 : higher == range + 1 ? 0x1p-600 : 0;
    return sum * ratio * ratio;
  }
};

}  // namespace tidemark::ops
