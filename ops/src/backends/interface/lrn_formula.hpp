#pragma once

#include <cmath>

#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops {

/// Local response normalisation at element `i` of a line of `count`. Both providers compile this. A Line is anything
/// whose `[]` gives the elements, in the type that the work is done in.
struct LrnFormula {
  template <class Line>
  TIDEMARK_IN_KERNELS auto result(const Line& x, int i, int count) const {
    return x[i] * gain(x, i, count);
  }

  template <class Line>
  TIDEMARK_IN_KERNELS auto gradient(const Line& x, const Line& y, const Line& dy, int i, int count) const {
    using Real = decltype(x[0]);
    // The windows that hold an element are the mirror image of its own.
    const Real through_sums =
        sum_over(i - size / 2, i + (size - 1) / 2, count, [&](int j) { return dy[j] * y[j] / base(x, j, count); });
    return dy[i] * gain(x, i, count) - 2 * static_cast<Real>(weight) * static_cast<Real>(beta) * x[i] * through_sums;
  }

  template <class Line>
  TIDEMARK_IN_KERNELS auto base(const Line& x, int i, int count) const {
    using Real = decltype(x[0]);
    const Real squares = sum_over(i - (size - 1) / 2, i + size / 2, count, [&](int j) { return x[j] * x[j]; });
    return static_cast<Real>(k) + static_cast<Real>(weight) * squares;
  }

  template <class Line>
  TIDEMARK_IN_KERNELS auto gain(const Line& x, int i, int count) const {
    return std::pow(base(x, i, count), -static_cast<decltype(x[0])>(beta));
  }

  /// Of `term` from `first` to `last`, as far as those are in the line.
  template <class Term>
  TIDEMARK_IN_KERNELS static auto sum_over(int first, int last, int count, Term term) {
    decltype(term(0)) sum = 0;
    const int end = last < count ? last + 1 : count;
    for (int j = first < 0 ? 0 : first; j < end; ++j) sum += term(j);
    return sum;
  }

  /// From a dnn::Lrn, whose header nvcc need not read.
  static LrnFormula of(const auto& lrn) {
    return {static_cast<int>(lrn.size), lrn.alpha / static_cast<double>(lrn.size), lrn.beta, lrn.k};
  }

  int size;
  double weight;  ///< of each square
  double beta;
  double k;
};

}  // namespace tidemark::ops
