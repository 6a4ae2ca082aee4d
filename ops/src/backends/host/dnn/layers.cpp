#include <algorithm>
#include <cmath>

#include "backends/host/dnn/host_dnn.hpp"

namespace tidemark::ops::dnn {
namespace {

/// The elements along the middle axis of a view, at one index of the other two.
template <class T>
struct Line {
  double operator[](Index i) const { return data[i * step]; }
  void set(Index i, double value) const { data[i * step] = static_cast<T>(value); }

  T* data;
  Index step;
};

/// Visits the length, and the same Line of each view.
template <class T, class Visit, class... Rest>
void for_each_line(Visit visit, const View& first, const Rest&... rest) {
  const Index count = first.extent(1);
  const Index step = first.extent(2);
  for (Index outer = 0; outer < first.extent(0); ++outer) {
    for (Index inner = 0; inner < step; ++inner) {
      const auto line = [&](const View& view) { return Line<T>{view.as<T>() + outer * count * step + inner, step}; };
      visit(count, line(first), line(rest)...);
    }
  }
}

/// Of `term` from `first` to `last`, as far as those are below `count`.
template <class Term>
double sum_over(Index first, Index last, Index count, Term term) {
  double sum = 0;
  for (Index i = std::max<Index>(first, 0); i <= std::min(last, count - 1); ++i) sum += term(i);
  return sum;
}

/// What LRN raises to the power of beta.
template <class T>
double lrn_base(const Lrn& how, Line<T> x, Index i, Index count) {
  const double squares =
      sum_over(i - (how.size - 1) / 2, i + how.size / 2, count, [&](Index j) { return x[j] * x[j]; });
  return how.k + how.alpha / static_cast<double>(how.size) * squares;
}

}  // namespace

void HostDnn::lrn(const Lrn& how, const View& x, const View& y) {
  launch_for<"loop.lrn">(x, [=]<class T>(T) {
    const auto normalise = [&](Index count, Line<T> from, Line<T> to) {
      for (Index i = 0; i < count; ++i) to.set(i, from[i] * std::pow(lrn_base(how, from, i, count), -how.beta));
    };
    for_each_line<T>(normalise, x, y);
  });
}

void HostDnn::lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) {
  launch_for<"loop.lrn_backward">(x, [=]<class T>(T) {
    const double factor = 2 * how.alpha * how.beta / static_cast<double>(how.size);
    const auto differentiate = [&](Index count, Line<T> input, Line<T> output, Line<T> from, Line<T> to) {
      const auto term = [&](Index j) { return from[j] * output[j] / lrn_base(how, input, j, count); };
      for (Index i = 0; i < count; ++i) {
        // The windows that hold an element are the mirror image of its own.
        const double through_sums = sum_over(i - how.size / 2, i + (how.size - 1) / 2, count, term);
        to.set(i, from[i] * std::pow(lrn_base(how, input, i, count), -how.beta) - factor * input[i] * through_sums);
      }
    };
    for_each_line<T>(differentiate, x, y, dy, dx);
  });
}

void HostDnn::softmax(bool log, const View& x, const View& y) {
  launch_for<"loop.softmax">(x, [=]<class T>(T) {
    const auto normalise = [&](Index count, Line<T> from, Line<T> to) {
      double top = from[0];
      for (Index i = 1; i < count; ++i) top = std::max(top, from[i]);
      const double log_sum = std::log(sum_over(0, count, count, [&](Index i) { return std::exp(from[i] - top); }));
      for (Index i = 0; i < count; ++i) to.set(i, log ? from[i] - top - log_sum : std::exp(from[i] - top - log_sum));
    };
    for_each_line<T>(normalise, x, y);
  });
}

void HostDnn::softmax_backward(bool log, const View& y, const View& dy, const View& dx) {
  launch_for<"loop.softmax_backward">(y, [=]<class T>(T) {
    const auto differentiate = [&](Index count, Line<T> output, Line<T> from, Line<T> to) {
      const double sum = sum_over(0, count, count, [&](Index i) { return log ? from[i] : from[i] * output[i]; });
      for (Index i = 0; i < count; ++i) {
        to.set(i, log ? from[i] - std::exp(output[i]) * sum : output[i] * (from[i] - sum));
      }
    };
    for_each_line<T>(differentiate, y, dy, dx);
  });
}

}  // namespace tidemark::ops::dnn
