#include "tidemark/ops/dnn/tensor_ops.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "frontends/dnn/pass.hpp"

namespace tidemark::ops::dnn {
namespace {

const OpName add_name{"dnn_add"};
const OpName transform_name{"dnn_transform"};
const OpName set_name{"dnn_set"};
const OpName op_tensor_name{"dnn_op_tensor", InPlace::allowed};
const OpName reduce_name{"dnn_reduce"};

constexpr std::size_t most_axes = 5;

/// The operands' type, where `largest` is the one to which the others are broadcast.
ElementType check_arithmetic(const Op& op, const Tensor& largest) {
  op.require(largest.rank() <= most_axes, "there must be at most {} axes", most_axes);
  require_splittable(op, largest.extents());
  return op.common_type(floating_types);
}

/// The layout itself if a provider can take it, whole or in slices, and otherwise that of a staging copy.
Layout usable(const Layout& layout) {
  const bool ascends = layout.lowest() == 0 && layout.is_unique();
  const Layout chosen = ascends && (fits_whole(layout) || layout.is_packed()) ? layout : Layout::dense_like(layout);
  const bool works = fits_whole(chosen) || chosen.strides[0] * chosen.extents[0] == chosen.size();
  return works ? chosen : Layout::dense(layout.extents);
}

/// With axes of extent 1 in front, up to that rank and at least 1. The stride of such an axis could be anything, and
/// becomes what it would be in a dense tensor.
View lifted(const View& view, std::size_t rank) {
  Layout layout;
  Index reach = 1;
  for (std::size_t axis = view.layout.rank(); axis-- > 0;) {
    layout.extents.push_back(view.extent(axis));
    layout.strides.push_back(view.extent(axis) > 1 ? view.stride(axis) : reach);
    reach = std::max(reach, layout.extents.back() * layout.strides.back());
  }
  while (layout.rank() < std::max<std::size_t>(rank, 1)) {
    layout.extents.push_back(1);
    layout.strides.push_back(reach);
  }
  std::ranges::reverse(layout.extents);
  std::ranges::reverse(layout.strides);
  return view.with_layout(layout);
}

View read_at_rank(Pass& pass, const Tensor& tensor, std::size_t rank) {
  return lifted(pass.read(tensor, usable(pass.layout_for(in("", tensor)))), rank);
}

View write_in_place(Pass& pass, const Tensor& tensor) {
  return lifted(pass.write(tensor, usable(pass.layout_for(out("", tensor)))), tensor.rank());
}

Operand blended(const char* name, const Tensor& tensor, double beta) {
  return beta == 0 ? out(name, tensor) : inout(name, tensor);
}

/// For add and transform.
template <class Compute>
void blend(Op& op, const Tensor& from, const Tensor& to, Compute compute) {
  Pass pass{op, Routine::arithmetic, check_arithmetic(op, to)};
  const View source = read_at_rank(pass, from, to.rank());
  const View target = write_in_place(pass, to);
  pass.for_each_slice({&source, &target},
                      [&](BatchSlice& slice) { compute(pass, slice.read(source), slice.update(target)); });
  pass.finish();
}

/// Into `c`, or into a new tensor if that is null.
Tensor run_op_tensor(Op& op, const Tensor& a, const Tensor& b, const Tensor* c, const OpTensor& how) {
  op.require(how.operation <= Operation::complement, "there is no such operation");
  op.broadcast(b.layout(), a.extents());
  Pass pass{op, Routine::arithmetic, check_arithmetic(op, a)};
  const View first = read_at_rank(pass, a, a.rank());
  const View second = how.operation >= Operation::sqrt ? first : read_at_rank(pass, b, a.rank());
  const View target =
      c != nullptr ? write_in_place(pass, *c) : lifted(pass.result(usable(Layout::dense_like(a.layout()))), a.rank());
  pass.for_each_slice({&first, &second, &target}, [&](BatchSlice& slice) {
    pass->op_tensor(how, slice.read(first), slice.read(second), slice.update(target));
  });
  return pass.finish();
}

Dims reduced_extents(const Op& op, const Tensor& x, const Dims& axes) {
  Dims extents = x.extents();
  if (axes.empty()) std::ranges::fill(extents, 1);
  std::array<bool, max_rank> seen{};
  for (const Index axis : axes) {
    const std::size_t position = op.position_of(axis, x.layout());
    op.require(!std::exchange(seen[position], true), "the axes {} name one twice", axes);
    extents[position] = 1;
  }
  return extents;
}

double of_nothing(Statistic statistic) {
  if (statistic == Statistic::mean) return std::numeric_limits<double>::quiet_NaN();
  return statistic == Statistic::product ? 1 : 0;
}

}  // namespace

void add(const Tensor& from, const Tensor& to, const Addition& factors, On stream) {
  Op op{add_name, stream, {in("from", from), blended("to", to, factors.beta)}};
  op.broadcast(from.layout(), to.extents());
  blend(op, from, to, [&](const Pass& pass, const auto&... views) { pass->add(factors, views...); });
}

void transform(const Tensor& from, const Tensor& to, const Transformation& factors, On stream) {
  Op op{transform_name, stream, {in("from", from), blended("to", to, factors.beta)}};
  op.require(from.extents() == to.extents(), "the extents must be the same");
  blend(op, from, to, [&](const Pass& pass, const auto&... views) { pass->transform(factors, views...); });
}

void set(const Tensor& tensor, double value, On stream) {
  Op op{set_name, stream, {out("tensor", tensor)}};
  Pass pass{op, Routine::arithmetic, check_arithmetic(op, tensor)};
  const View target = write_in_place(pass, tensor);
  pass.for_each_slice({&target}, [&](BatchSlice& slice) { pass->set(slice.write(target), value); });
  pass.finish();
}

void op_tensor(const Tensor& a, const Tensor& b, const Tensor& c, const OpTensor& parameters, On stream) {
  Op op{op_tensor_name, stream, {in("a", a), in("b", b), blended("c", c, parameters.beta)}};
  op.require(a.extents() == c.extents(), "a and c must have the same extents");
  run_op_tensor(op, a, b, &c, parameters);
}

Tensor op_tensor(const Tensor& a, const Tensor& b, const OpTensor& parameters, On stream) {
  Op op{op_tensor_name, stream, {in("a", a), in("b", b)}};
  op.require(parameters.beta == 0, "beta must be 0, as there is no c");
  return run_op_tensor(op, a, b, nullptr, parameters);
}

Reduced reduce(const Tensor& x, const Reduce& parameters, On stream) {
  Op op{reduce_name, stream, {in("x", x)}};
  const ElementType type = check_arithmetic(op, x);
  const Statistic statistic = parameters.statistic;
  const bool selects = statistic >= Statistic::min && statistic <= Statistic::norm_inf;
  op.require(statistic <= Statistic::norm_l2, "there is no such statistic");
  op.require(selects || !parameters.indices, "only a minimum or a maximum has indices");
  const Dims extents = reduced_extents(op, x, parameters.axes);
  const Layout layout =
      parameters.indices ? Layout::dense(extents) : usable(Layout::dense_like({extents, x.strides()}));
  op.require(!selects || x.size() > 0 || layout.size() == 0, "there is no element to select");
  op.require(fits_whole(usable(x.layout())) || x.size() == 0 || extents[0] == x.extent(0),
             "x has too many elements to be reduced along its first axis");

  Pass pass{op, Routine::reduce, type};
  const View input = read_at_rank(pass, x, x.rank());
  const View values = lifted(pass.result(layout), x.rank());
  const Result indices = parameters.indices ? op.result(ElementType::i32, layout) : Result{};
  if (x.size() == 0) op.fill(values, of_nothing(statistic));
  pass.for_each_slice({&input, &values}, [&](BatchSlice& slice) {
    auto* const places = parameters.indices ? slice.of(lifted(indices, x.rank())).as<std::int32_t>() : nullptr;
    pass->reduce(statistic, slice.read(input), slice.write(values), places);
  });
  return {pass.finish(), indices.tensor};
}

}  // namespace tidemark::ops::dnn
