#include "tidemark/ops/reduce.hpp"

#include <limits>
#include <numeric>

#include "backends/interface/elementwise.hpp"
#include "backends/interface/reducer.hpp"
#include "core/op.hpp"
#include "frontends/reduce/tad.hpp"
#include "tensor/loops.hpp"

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

/// Few enough to be made in microseconds, and to stay in a multiprocessor's cache.
constexpr Index most_starts = 4096;

Dims every_axis(const Tensor& x) {
  Dims axes = x.extents();
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

ElementType result_type(Fold fold, ElementType type) {
  const bool widens = fold.kind == Kind::position || (fold.kind == Kind::sum && type == ElementType::i32);
  return widens ? ElementType::i64 : type;
}

Layout with_unit_axes(const Layout& layout, const TadSplit& split) {
  Layout kept;
  for (std::size_t next = 0; kept.rank() < split.tad.rank() + layout.rank();) {
    const bool unit = split.along[kept.rank()];
    kept.extents.push_back(unit ? 1 : layout.extents[next]);
    kept.strides.push_back(unit ? 1 : layout.strides[next++]);
  }
  return kept;
}

/// The loops from `first` up to `end`.
Layout part_of(const Loops<1>& loops, std::size_t first, std::size_t end) {
  const auto part = [&](const Dims& dims) { return Dims{std::span{dims.begin() + first, dims.begin() + end}}; };
  return {part(loops.extents), part(loops.strides[0])};
}

Tensor fold_tads(Op& op, Fold fold, const Tensor& x, const TadSplit& split, const Layout& results) {
  // The results lie in the order of x's memory, so neighbouring ones come from neighbouring TADs.
  const Loops<1> loops = loops_along(memory_order(results), split.rest);
  const std::size_t run = loops.extents.size() - 1;
  std::size_t first_listed = run;
  while (first_listed > 0 && part_of(loops, first_listed - 1, run).size() <= most_starts) --first_listed;
  const Layout listed = part_of(loops, first_listed, run);
  const Access<const Index> starts = cached_offsets(op, listed).read(op.stream());

  const Result result = op.result(result_type(fold, x.type()), results);
  const TadRuns runs{
      .first = op.read(x).with_layout(split.tad),
      .run_length = loops.run(),
      .run_stride = loops.step(0),
      .starts = starts.data(),
      .start_count = listed.size(),
      .start_divisor = std::accumulate(listed.strides.begin(), listed.strides.end(), Index{0}, std::gcd<Index, Index>),
      .repeats = part_of(loops, 0, first_listed)};
  op.provider().reducer().reduce(fold, runs, result.data);
  op.finish();
  return result.tensor;
}

Tensor reduce(const Reduction& reduction, const Tensor& x, const Axes& axes, On stream) {
  Op op{reduction.name, stream, {in("x", x)}};
  op.common_type(reduction.types);
  const TadSplit split = split_along(op, x.layout(), axes.listed ? *axes.listed : every_axis(x));
  op.require(split.tad.size() != 0 || reduction.of_nothing, "there are no elements to choose from");
  const Layout layout = Layout::dense_like(split.rest);

  Tensor results;
  if (x.size() != 0) {
    results = fold_tads(op, reduction.fold, x, split, layout);
  } else {
    const Result result = op.result(result_type(reduction.fold, x.type()), layout);
    op.fill(result, reduction.of_nothing.value_or(0));
    op.finish();
    results = result.tensor;
  }
  return axes.kept ? results.with_layout(with_unit_axes(layout, split)) : results;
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
