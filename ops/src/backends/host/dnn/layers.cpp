#include <algorithm>

#include "backends/host/dnn/host_dnn.hpp"
#include "backends/interface/lrn_formula.hpp"
#include "backends/interface/softmax_line.hpp"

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
  const auto count = static_cast<int>(first.extent(1));
  const Index step = first.extent(2);
  for (Index outer = 0; outer < first.extent(0); ++outer) {
    for (Index inner = 0; inner < step; ++inner) {
      const auto line = [&](const View& view) { return Line<T>{view.as<T>() + outer * count * step + inner, step}; };
      visit(count, line(first), line(rest)...);
    }
  }
}

/// Forward, `dy` is not used.
template <bool backward, class T>
void softmax_of_line(bool log, Index count, Line<T> from, Line<T> dy, Line<T> to) {
  auto line = SoftmaxLine<double, backward>::empty();
  double top = line.top;
  for (Index i = 0; i < count; ++i) top = std::max(top, from[i]);
  line.raise_top(top);
  for (Index i = 0; i < count; ++i) line.add(log, from[i], dy[i]);
  line.close(log);
  for (Index i = 0; i < count; ++i) to.set(i, line.result(log, from[i], dy[i]));
}

}  // namespace

void HostDnn::lrn(const Lrn& how, const View& x, const View& y) {
  launch_for<"loop.lrn">(x, [=, formula = LrnFormula::of(how)]<class T>(T) {
    const auto normalise = [&](int count, Line<T> from, Line<T> to) {
      for (int i = 0; i < count; ++i) to.set(i, formula.result(from, i, count));
    };
    for_each_line<T>(normalise, x, y);
  });
}

void HostDnn::lrn_backward(const Lrn& how, const View& x, const View& y, const View& dy, const View& dx) {
  launch_for<"loop.lrn_backward">(x, [=, formula = LrnFormula::of(how)]<class T>(T) {
    const auto differentiate = [&](int count, Line<T> input, Line<T> output, Line<T> from, Line<T> to) {
      for (int i = 0; i < count; ++i) to.set(i, formula.gradient(input, output, from, i, count));
    };
    for_each_line<T>(differentiate, x, y, dy, dx);
  });
}

void HostDnn::softmax(bool log, const View& x, const View& y) {
  launch_for<"loop.softmax">(x, [=]<class T>(T) {
    for_each_line<T>([&](int count, auto... lines) { softmax_of_line<false>(log, count, lines...); }, x, x, y);
  });
}

void HostDnn::softmax_backward(bool log, const View& y, const View& dy, const View& dx) {
  launch_for<"loop.softmax_backward">(y, [=]<class T>(T) {
    for_each_line<T>([&](int count, auto... lines) { softmax_of_line<true>(log, count, lines...); }, y, dy, dx);
  });
}

}  // namespace tidemark::ops::dnn
