#include "backends/cuda/pooling/pooling_planner.hpp"

#include "backends/cuda/kernels/loop_nest_of.hpp"

namespace tidemark::ops {

PoolingPlan plan_pooling(const dnn::Pooling& how, const View& x, const View* dy, const View& to) {
  const View& y = dy != nullptr ? *dy : to;
  const Index inner = x.layout.strides.back();
  const Index outer = x.extent(0) * x.extent(1) / inner;
  const Index lanes = widest_access / width_of(x);
  const auto in_packs = [&](const View& view) { return lies_in_packs(view, {inner, 1}, lanes); };
  const bool packed = in_packs(x) && in_packs(y) && in_packs(to);
  const Index inner_steps = packed ? inner / lanes : inner;

  PoolingPlan plan{.type = x.type,
                   .takes_maximum = how.mode == dnn::Pool::max,
                   .counts_padding = how.mode == dnn::Pool::average_with_padding,
                   .packed = packed,
                   .x = x.data,
                   .dy = dy != nullptr ? dy->data : nullptr,
                   .to = to.data,
                   .outer = static_cast<int>(outer),
                   .inner = static_cast<int>(inner),
                   .inner_steps = Divisor{inner_steps},
                   .axes = {},
                   .pixel_count = static_cast<int>(x.layout.size() / (outer * inner)),
                   .place_count = static_cast<int>(y.layout.size() / (outer * inner)),
                   .threads_per_pixel =
                       static_cast<int>(inner_steps * (packed ? outer : divide_up(outer, PoolingPlan::spread_lanes)))};
  const std::size_t flat_axes = plan.axes.size() - how.window.size();
  for (std::size_t axis = 0; axis < how.window.size(); ++axis) {
    plan.axes[flat_axes + axis] = {Divisor{x.extent(axis + 2)}, Divisor{y.extent(axis + 2)}, Divisor{how.stride[axis]},
                                   static_cast<int>(how.window[axis]), static_cast<int>(how.padding[axis])};
  }
  return plan;
}

}  // namespace tidemark::ops
