#include "tidemark/ops/reduce.hpp"

#include <limits>

#include "backends/interface/elementwise.hpp"
#include "core/op.hpp"
#include "frontends/reduce/folding.hpp"

namespace tidemark::ops {
namespace {

using Kind = Fold::Kind;

struct Reduction {
  OpName name;
  Fold fold;
  std::span<const ElementType> types;
  std::optional<double> of_nothing;
};

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

const Reduction sum_of{OpName{"sum"}, {Kind::sum}, number_types, 0};
const Reduction mean_of{OpName{"mean"}, {.kind = Kind::sum, .averaged = true}, floating_types, not_a_number};
const Reduction min_of{OpName{"min"}, {.kind = Kind::greatest, .reversed = true}, number_types};
const Reduction max_of{OpName{"max"}, {Kind::greatest}, number_types};
const Reduction argmin_of{OpName{"argmin"}, {.kind = Kind::position, .reversed = true}, number_types};
const Reduction argmax_of{OpName{"argmax"}, {Kind::position}, number_types};
const Reduction l1_of{OpName{"norm_l1"}, {.kind = Kind::sum, .magnitudes = true}, floating_types, 0};
const Reduction l2_of{OpName{"norm_l2"}, {Kind::euclidean}, floating_types, 0};
const Reduction inf_of{OpName{"norm_inf"}, {.kind = Kind::greatest, .magnitudes = true}, floating_types, 0};

ElementType result_type(Fold fold, ElementType type) {
  const bool widens = fold.kind == Kind::position || (fold.kind == Kind::sum && type == ElementType::i32);
  return widens ? ElementType::i64 : type;
}

Tensor reduce(const Reduction& reduction, const Tensor& x, const Axes& axes, On stream) {
  Op op{reduction.name, stream, {in("x", x)}};
  op.common_type(reduction.types);
  const TadSplit split = split_along(op, x.layout(), axes.listed ? *axes.listed : every_axis(x));
  op.require(split.tad.size() != 0 || reduction.of_nothing, "there are no elements to choose from");
  const Layout layout = Layout::dense_like(split.rest);
  const Folding folding{op, reduction.fold, x, split, layout};
  const Result results = op.result(result_type(reduction.fold, x.type()), layout);
  if (x.size() == 0) op.fill(results, reduction.of_nothing.value_or(0));
  folding.run(results.data);
  op.finish();
  return axes.kept ? results.tensor.with_layout(with_unit_axes(layout, split)) : results.tensor;
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, On stream) { return reduce(sum_of, x, axes, stream); }
Tensor mean(const Tensor& x, const Axes& axes, On stream) { return reduce(mean_of, x, axes, stream); }
Tensor min(const Tensor& x, const Axes& axes, On stream) { return reduce(min_of, x, axes, stream); }
Tensor max(const Tensor& x, const Axes& axes, On stream) { return reduce(max_of, x, axes, stream); }
Tensor argmin(const Tensor& x, const Axes& axes, On stream) { return reduce(argmin_of, x, axes, stream); }
Tensor argmax(const Tensor& x, const Axes& axes, On stream) { return reduce(argmax_of, x, axes, stream); }
Tensor norm_l1(const Tensor& x, const Axes& axes, On stream) { return reduce(l1_of, x, axes, stream); }
Tensor norm_l2(const Tensor& x, const Axes& axes, On stream) { return reduce(l2_of, x, axes, stream); }
Tensor norm_inf(const Tensor& x, const Axes& axes, On stream) { return reduce(inf_of, x, axes, stream); }

}  // namespace tidemark::ops
