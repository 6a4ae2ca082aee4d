// The layers whose result has the extents of their input. Those that work along an axis take a packed tensor in any
// order, by regarding its memory as a tensor of three axes.

#include "tidemark/ops/dnn/layers.hpp"

#include <cmath>

#include "frontends/dnn/pass.hpp"
#include "frontends/dnn/pointwise.hpp"

namespace tidemark::ops::dnn {
namespace {

const OpName activate_name{"dnn_activate"};
const OpName activate_backward_name{"dnn_activate_backward"};
const OpName lrn_name{"dnn_lrn"};
const OpName lrn_backward_name{"dnn_lrn_backward"};
const OpName softmax_name{"dnn_softmax"};
const OpName softmax_backward_name{"dnn_softmax_backward"};

/// How a layer's tensors all lie, and how the provider sees that memory.
struct FoldedLayout {
  Layout packed;
  Layout seen;
};

/// Around the `count` elements that are `step` apart.
FoldedLayout fold(const Op& op, const Layout& packed, Index count, Index step) {
  const Dims extents{packed.size() == 0 ? 0 : packed.size() / (count * step), count, step};
  require_splittable(op, extents);
  return {packed, Layout::dense(extents)};
}

FoldedLayout fold_around(const Op& op, const Tensor& tensor, Index axis) {
  const Layout packed = Layout::dense_like(tensor.layout());
  const std::size_t position = op.position_of(axis, packed);
  return fold(op, packed, packed.extents[position], packed.strides[position]);
}

FoldedLayout folding_for(const Op& op, const Tensor& x, const Lrn& lrn) {
  op.require(lrn.size >= 1 && lrn.size <= 16, "the size {} must be from 1 to 16", lrn.size);
  op.require(std::isfinite(lrn.alpha + lrn.beta + lrn.k), "alpha, beta and k must be finite");
  op.require(lrn.beta >= 0.01, "beta is {}, and must be at least 0.01", lrn.beta);
  op.require(lrn.k >= 1e-5, "k is {}, and must be at least 1e-5", lrn.k);
  return fold_around(op, x, 1);
}

FoldedLayout folding_for(const Op& op, const Tensor& x, const Softmax& softmax) {
  if (!softmax.whole_sample) return fold_around(op, x, softmax.axis);
  const Index samples = x.extents()[op.position_of(0, x.layout())];
  const Index count = samples == 0 ? 0 : x.size() / samples;
  const Layout packed = Layout::dense_like(x.layout());
  const bool in_one_run = samples == 1 || packed.strides[0] == count;
  return fold(op, in_one_run ? packed : Layout::dense(x.extents()), count, 1);
}

/// Calls `compute` with the pass, a view of each input and one of the result.
template <class Compute, class... Rest>
Tensor run_layer(Op& op, const FoldedLayout& folding, Compute compute, const Tensor& first, const Rest&... rest) {
  op.require(((rest.extents() == first.extents()) && ...), "the extents must be the same");
  Pass pass{op, Routine::other, op.common_type(floating_types)};
  const View result = pass.result(folding.packed).with_layout(folding.seen);
  const auto read = [&](const Tensor& input) { return pass.read(input, folding.packed).with_layout(folding.seen); };
  const auto run = [&](const auto&... inputs) {
    pass.for_each_slice({&result},
                        [&](BatchSlice& slice) { compute(pass, slice.read(inputs)..., slice.write(result)); });
  };
  run(read(first), read(rest)...);
  return pass.finish();
}

}  // namespace

Tensor activate(const Tensor& x, const Activation& activation, On stream) {
  Op op{activate_name, stream, {in("x", x)}};
  require_valid(op, activation);
  const Result y = op.result(op.common_type(floating_types), Layout::dense_like(x.layout()));
  apply_activation(op, activation, op.read(x), y);
  op.finish();
  return y.tensor;
}

Tensor activate_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Activation& activation, On stream) {
  Op op{activate_backward_name, stream, {in("x", x), in("y", y), in("dy", dy)}};
  require_valid(op, activation);
  op.require(y.extents() == x.extents() && dy.extents() == x.extents(), "the extents must be the same");
  const Result dx = op.result(op.common_type(floating_types), Layout::dense_like(x.layout()));
  apply_activation_gradient(op, activation, op.read(x), op.read(y), op.read(dy), dx);
  op.finish();
  return dx.tensor;
}

Tensor lrn(const Tensor& x, const Lrn& parameters, On stream) {
  Op op{lrn_name, stream, {in("x", x)}};
  const auto compute = [&](const Pass& pass, const auto&... views) { pass->lrn(parameters, views...); };
  return run_layer(op, folding_for(op, x, parameters), compute, x);
}

Tensor lrn_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Lrn& parameters, On stream) {
  Op op{lrn_backward_name, stream, {in("x", x), in("y", y), in("dy", dy)}};
  const auto compute = [&](const Pass& pass, const auto&... views) { pass->lrn_backward(parameters, views...); };
  return run_layer(op, folding_for(op, x, parameters), compute, x, y, dy);
}

Tensor softmax(const Tensor& x, const Softmax& parameters, On stream) {
  Op op{softmax_name, stream, {in("x", x)}};
  const auto compute = [&](const Pass& pass, const auto&... views) { pass->softmax(parameters.log, views...); };
  return run_layer(op, folding_for(op, x, parameters), compute, x);
}

Tensor softmax_backward(const Tensor& y, const Tensor& dy, const Softmax& parameters, On stream) {
  Op op{softmax_backward_name, stream, {in("y", y), in("dy", dy)}};
  const auto compute = [&](const Pass& pass, const auto&... views) {
    pass->softmax_backward(parameters.log, views...);
  };
  return run_layer(op, folding_for(op, y, parameters), compute, y, dy);
}

}  // namespace tidemark::ops::dnn
