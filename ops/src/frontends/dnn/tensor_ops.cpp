// These have cuDNN's signatures, and run on the element-wise provider and the reducer.

#include "tidemark/ops/dnn/tensor_ops.hpp"

#include <array>
#include <limits>

#include "frontends/dnn/pointwise.hpp"
#include "frontends/reduce/folding.hpp"

namespace tidemark::ops::dnn {
namespace {

const OpName add_name{"dnn_add"};
const OpName transform_name{"dnn_transform"};
const OpName set_name{"dnn_set"};
const OpName op_tensor_name{"dnn_op_tensor", InPlace::allowed};
const OpName reduce_name{"dnn_reduce"};

Operand blended(const char* name, const Tensor& tensor, double beta) {
  return beta == 0 ? out(name, tensor) : inout(name, tensor);
}

/// For add and transform.
void blend(Op& op, double alpha, const Tensor& from, double beta, const Tensor& to) {
  op.common_type(floating_types);
  const View source = op.read(from);
  const View target = op.write(to);
  if (beta != 0) {
    apply(op, {.arithmetic = Arithmetic::add, .alpha_a = alpha, .alpha_b = beta}, source, target, target);
  } else if (alpha != 1) {
    apply(op, {Arithmetic::multiply, alpha}, source, {}, target);
  } else {
    op.copy(source.with_layout(op.broadcast(source.layout, to.extents())), target);  // it transposes through tiles
  }
  op.finish();
}

/// Returns the operands' type.
ElementType check_op_tensor(const Op& op, const Tensor& a, const Tensor& b, const OpTensor& how) {
  op.require(how.operation <= Operation::complement, "there is no such operation");
  op.broadcast(b.layout(), a.extents());
  return op.common_type(floating_types);
}

void run_op_tensor(Op& op, const Tensor& a, const Tensor& b, const View& c, const OpTensor& how) {
  if (how.operation == Operation::complement) {
    apply(op, {.arithmetic = Arithmetic::subtract, .number = 1, .alpha_b = how.alpha_a, .beta = how.beta}, {},
          op.read(a), c);
  } else {
    constexpr std::array in_order{Arithmetic::add, Arithmetic::multiply, Arithmetic::minimum, Arithmetic::maximum,
                                  Arithmetic::sqrt};
    const Formula formula{.arithmetic = in_order[static_cast<std::size_t>(how.operation)],
                          .alpha_a = how.alpha_a,
                          .alpha_b = how.alpha_b,
                          .beta = how.beta};
    apply(op, formula, op.read(a), how.operation == Operation::sqrt ? View{} : op.read(b), c);
  }
  op.finish();
}

Fold fold_for(const Reduce& how) {
  using enum Fold::Kind;
  const Fold::Kind selects = how.indices ? position : greatest;
  const std::array<Fold, 8> in_order{{{.kind = sum},
                                      {.kind = sum, .multiplied = true},
                                      {.kind = sum, .averaged = true},
                                      {.kind = selects, .reversed = true},
                                      {.kind = selects},
                                      {.kind = selects, .magnitudes = true},
                                      {.kind = sum, .magnitudes = true},
                                      {.kind = euclidean}}};
  return in_order[static_cast<std::size_t>(how.statistic)];
}

double of_nothing(Statistic statistic) {
  if (statistic == Statistic::mean) return std::numeric_limits<double>::quiet_NaN();
  return statistic == Statistic::product ? 1 : 0;
}

}  // namespace

void add(const Tensor& from, const Tensor& to, const Addition& factors, On stream) {
  Op op{add_name, stream, {in("from", from), blended("to", to, factors.beta)}};
  op.broadcast(from.layout(), to.extents());
  blend(op, factors.alpha, from, factors.beta, to);
}

void transform(const Tensor& from, const Tensor& to, const Transformation& factors, On stream) {
  Op op{transform_name, stream, {in("from", from), blended("to", to, factors.beta)}};
  op.require(from.extents() == to.extents(), "the extents must be the same");
  blend(op, factors.alpha, from, factors.beta, to);
}

void set(const Tensor& tensor, double value, On stream) {
  Op op{set_name, stream, {out("tensor", tensor)}};
  op.common_type(floating_types);
  op.fill(op.write(tensor), value);
  op.finish();
}

void op_tensor(const Tensor& a, const Tensor& b, const Tensor& c, const OpTensor& parameters, On stream) {
  Op op{op_tensor_name, stream, {in("a", a), in("b", b), blended("c", c, parameters.beta)}};
  op.require(a.extents() == c.extents(), "a and c must have the same extents");
  check_op_tensor(op, a, b, parameters);
  run_op_tensor(op, a, b, op.write(c), parameters);
}

Tensor op_tensor(const Tensor& a, const Tensor& b, const OpTensor& parameters, On stream) {
  Op op{op_tensor_name, stream, {in("a", a), in("b", b)}};
  op.require(parameters.beta == 0, "beta must be 0, as there is no c");
  const Result c = op.result(check_op_tensor(op, a, b, parameters), Layout::dense_like(a.layout()));
  run_op_tensor(op, a, b, c, parameters);
  return c.tensor;
}

Reduced reduce(const Tensor& x, const Reduce& parameters, On stream) {
  Op op{reduce_name, stream, {in("x", x)}};
  const ElementType type = op.common_type(floating_types);
  const Statistic statistic = parameters.statistic;
  const bool selects = statistic >= Statistic::min && statistic <= Statistic::norm_inf;
  op.require(statistic <= Statistic::norm_l2, "there is no such statistic");
  op.require(selects || !parameters.indices, "only a minimum or a maximum has indices");
  const TadSplit split = split_along(op, x.layout(), parameters.axes.empty() ? every_axis(x) : parameters.axes);
  op.require(!selects || x.size() > 0 || split.rest.size() == 0, "there is no element to select");
  op.require(!parameters.indices || split.tad.size() <= std::numeric_limits<std::int32_t>::max(),
             "an i32 cannot count through the reduced axes");

  const Layout layout = parameters.indices ? Layout::dense(split.rest.extents) : Layout::dense_like(split.rest);
  const Folding folding{op, fold_for(parameters), x, split, layout};
  const Layout kept = with_unit_axes(layout, split);
  const Result values = op.result(type, kept);
  const Result indices = parameters.indices ? op.result(ElementType::i32, kept) : Result{};
  if (x.size() == 0) op.fill(values, of_nothing(statistic));
  parameters.indices ? folding.run(indices.data, values.data) : folding.run(values.data);
  op.finish();
  return {values.tensor, indices.tensor};
}

}  // namespace tidemark::ops::dnn
