#include <array>
#include <cmath>
#include <cstdint>

#include "backends/host/dnn/host_dnn.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops::dnn {
namespace {

/// Visits the offsets of each element in all the layouts.
template <std::size_t count, class Visit>
void for_each_element(const Loops<count>& loops, Visit visit) {
  loops.for_each_run([&](std::array<Index, count> offsets) {
    for (Index i = 0; i < loops.run(); ++i) {
      visit(offsets);
      for (std::size_t layout = 0; layout < count; ++layout) offsets[layout] += loops.step(layout);
    }
  });
}

Layout repeated_over(const View& view, const View& largest) {
  Layout layout{largest.layout.extents, view.layout.strides};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (view.extent(axis) == 1) layout.strides[axis] = 0;
  }
  return layout;
}

template <class T>
void blend_into(T& target, double value, double beta) {
  target = static_cast<T>(beta == 0 ? value : value + beta * target);
}

double combine(Operation operation, double a, double b) {
  switch (operation) {
    case Operation::add:
      return a + b;
    case Operation::multiply:
      return a * b;
    case Operation::min:
      return a < b || std::isnan(a) ? a : b;
    case Operation::max:
      return a > b || std::isnan(a) ? a : b;
    case Operation::sqrt:
      return std::sqrt(a);
    case Operation::complement:
      break;
  }
  return 1 - a;
}

/// A statistic of the values so far.
class StatisticAccumulator {
 public:
  explicit StatisticAccumulator(Statistic statistic)
      : statistic_{statistic}, total_{statistic == Statistic::product ? 1.0 : 0.0} {}

  void include(double value) {
    switch (statistic_) {
      case Statistic::sum:
      case Statistic::mean:
        total_ += value;
        break;
      case Statistic::product:
        total_ *= value;
        break;
      case Statistic::min:
        select(value, value < total_);
        break;
      case Statistic::max:
        select(value, value > total_);
        break;
      case Statistic::norm_inf:
        select(std::abs(value), std::abs(value) > total_);
        break;
      case Statistic::norm_l1:
        total_ += std::abs(value);
        break;
      case Statistic::norm_l2:
        total_ += value * value;
        break;
    }
    ++count_;
  }

  double value() const {
    if (statistic_ == Statistic::mean) return total_ / count_;
    return statistic_ == Statistic::norm_l2 ? std::sqrt(total_) : total_;
  }
  std::int32_t index() const { return index_; }

 private:
  void select(double value, bool better) {
    if (count_ != 0 && !better && !std::isnan(value)) return;
    total_ = value;
    index_ = count_;
  }

  Statistic statistic_;
  double total_;
  std::int32_t count_ = 0;
  std::int32_t index_ = 0;
};

}  // namespace

void HostDnn::add(const Addition& factors, const View& from, const View& to) {
  launch_for<"loop.dnn_add">(to, [=]<class T>(T) {
    for_each_element(loops_in_memory_order(to.layout, repeated_over(from, to)), [&](const Loops<2>::Offsets& at) {
      blend_into(to.as<T>()[at[0]], factors.alpha * from.as<T>()[at[1]], factors.beta);
    });
  });
}

void HostDnn::set(const View& to, double value) {
  launch_for<"loop.dnn_set">(to, [=]<class T>(T) {
    for_each_element(loops_in_memory_order(to.layout),
                     [&](const Loops<1>::Offsets& at) { to.as<T>()[at[0]] = static_cast<T>(value); });
  });
}

void HostDnn::op_tensor(const OpTensor& how, const View& a, const View& b, const View& c) {
  launch_for<"loop.dnn_op_tensor">(c, [=]<class T>(T) {
    for_each_element(loops_in_memory_order(c.layout, a.layout, repeated_over(b, c)), [&](const Loops<3>::Offsets& at) {
      const double value = combine(how.operation, how.alpha_a * a.as<T>()[at[1]], how.alpha_b * b.as<T>()[at[2]]);
      blend_into(c.as<T>()[at[0]], value, how.beta);
    });
  });
}

void HostDnn::reduce(Statistic statistic, const View& x, const View& y, std::int32_t* indices) {
  Layout reduced = x.layout;
  for (std::size_t axis = 0; axis < reduced.rank(); ++axis) reduced.extents[axis] /= y.extent(axis);
  const Loops<1> within = loops_in_c_order(reduced);
  const Loops<2> across = loops_in_c_order(y.layout, Layout{y.layout.extents, x.layout.strides});
  launch_for<"loop.dnn_reduce">(x, [=]<class T>(T) {
    for_each_element(across, [&](const Loops<2>::Offsets& start) {
      StatisticAccumulator accumulator{statistic};
      for_each_element(within, [&](const Loops<1>::Offsets& at) { accumulator.include(x.as<T>()[start[1] + at[0]]); });
      y.as<T>()[start[0]] = static_cast<T>(accumulator.value());
      if (indices != nullptr) indices[start[0]] = accumulator.index();
    });
  });
}

}  // namespace tidemark::ops::dnn
