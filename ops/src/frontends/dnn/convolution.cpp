#include "tidemark/ops/dnn/convolution.hpp"

#include <algorithm>

#include "frontends/dnn/images.hpp"
#include "frontends/dnn/pass.hpp"
#include "frontends/dnn/pointwise.hpp"
#include "frontends/reduce/folding.hpp"

namespace tidemark::ops::dnn {
namespace {

const OpName convolve_name{"dnn_convolve"};
const OpName fused_name{"dnn_convolve_bias_activate"};
const OpName backward_data_name{"dnn_convolve_backward_data"};
const OpName backward_filter_name{"dnn_convolve_backward_filter"};
const OpName backward_bias_name{"dnn_convolve_backward_bias"};

/// A convolution that has been checked, with nothing left to defaults.
struct Checked {
  /// How the provider is to see an image or a filter.
  Layout worked_in(const Pass& pass, const Dims& extents) const {
    return image_layout(extents, extents.size() <= pass.needs().channels_last_rank ? channels : Channels::first);
  }
  View image(Pass& pass, const Tensor& tensor) const { return pass.read(tensor, worked_in(pass, tensor.extents())); }
  View filter(Pass& pass, const Tensor& w) const { return pass.read_whole(w, worked_in(pass, w.extents())); }
  View result(Pass& pass, const Dims& extents) const {
    return pass.result(image_layout(extents, channels), worked_in(pass, extents));
  }

  ElementType type;
  Convolution how;
  Channels channels;
  Dims y;
};

/// `images` are the operands that decide the order in memory.
Checked check(const Op& op, const Dims& x, const Dims& w, const Convolution& given,
              std::initializer_list<const Tensor*> images) {
  const ElementType type = op.common_type(floating_types);
  require_image(op, "x", x);
  op.require(w.size() == x.size(), "w must have as many axes as x");
  op.require(fits_whole(op.dense(w)), "w has too many elements");
  op.require(given.groups > 0 && x[1] % given.groups == 0 && w[0] % given.groups == 0,
             "{} channels and {} filters cannot be divided into {} groups", x[1], w[0], given.groups);
  op.require(w[1] == x[1] / given.groups, "each filter must have {} channels", x[1] / given.groups);

  Convolution how = given;
  how.padding = for_each_axis(op, "padding", given.padding, x, 0, {0});
  how.stride = for_each_axis(op, "stride", given.stride, x, 1, {1});
  how.dilation = for_each_axis(op, "dilation", given.dilation, x, 1, {1});
  Dims window = for_each_axis(op, "filter's extents", spatial(w), x, 1, {});
  for (std::size_t axis = 0; axis < window.size(); ++axis) window[axis] = (window[axis] - 1) * how.dilation[axis] + 1;
  Dims y = window_places(op, x, window, how.padding, how.stride);
  y[1] = w[0];
  require_splittable(op, y);
  return {type, how, channels_of(images), y};
}

Checked check_backward(const Op& op, const Dims& x, const Dims& w, const Tensor& dy, const Convolution& given,
                       std::initializer_list<const Tensor*> images) {
  require_image(op, "dy", dy.extents());
  const Checked checked = check(op, x, w, given, images);
  op.require(dy.extents() == checked.y, "dy must have the extents {}", checked.y);
  return checked;
}

/// A bias for these images, as [1, K, 1, …].
Layout bias_layout(const Dims& images) {
  Dims extents = images;
  std::ranges::fill(extents, 1);
  extents[1] = images[1];
  return Layout::dense(extents);
}

/// Takes the steps that the provider has left.
void add_bias_and_activate(Op& op, Fused done, const View& bias, const Activation& activation, const View& y) {
  if (done < Fused::bias) apply(op, {Arithmetic::add}, y, bias, y);
  if (done < Fused::both) apply_activation(op, activation, y, y);
}

}  // namespace

// In each of these, a sum of no terms is 0.

Tensor convolve(const Tensor& x, const Tensor& w, const Convolution& convolution, On stream) {
  Op op{convolve_name, stream, {in("x", x), in("w", w)}};
  const Checked checked = check(op, x.extents(), w.extents(), convolution, {&x, &w});
  Pass pass{op, Routine::convolution, checked.type};
  const View input = checked.image(pass, x);
  const View filter = checked.filter(pass, w);
  const View y = checked.result(pass, checked.y);
  if (x.size() == 0) op.fill(y, 0);
  pass.for_each_slice(
      {&input, &y}, [&](BatchSlice& slice) { pass->convolve(checked.how, slice.read(input), filter, slice.write(y)); });
  return pass.finish();
}

Tensor convolve_bias_activate(const Tensor& x, const Tensor& w, const Tensor& bias, const Convolution& convolution,
                              const Activation& activation, On stream) {
  Op op{fused_name, stream, {in("x", x), in("w", w), in("bias", bias)}};
  const Checked checked = check(op, x.extents(), w.extents(), convolution, {&x, &w});
  op.require(bias.extents() == Dims{w.extent(0)}, "bias must have the extents [{}]", w.extent(0));
  require_valid(op, activation);

  Pass pass{op, Routine::convolution, checked.type};
  const View input = checked.image(pass, x);
  const View filter = checked.filter(pass, w);
  const View offsets = pass.read_whole(bias, Layout::dense(bias.extents())).with_layout(bias_layout(checked.y));
  const View y = checked.result(pass, checked.y);
  if (x.size() == 0) {
    op.fill(y, 0);
    add_bias_and_activate(op, Fused::nothing, offsets, activation, y);
  }
  pass.for_each_slice({&input, &y}, [&](BatchSlice& slice) {
    const View from = slice.read(input);
    const View to = slice.write(y);
    const Fused done = pass->convolve_fused(checked.how, activation, from, filter, offsets, to);
    add_bias_and_activate(op, done, offsets, activation, to);
  });
  return pass.finish();
}

Tensor convolve_backward_data(const Tensor& dy, const Tensor& w, const Dims& x_extents, const Convolution& convolution,
                              On stream) {
  Op op{backward_data_name, stream, {in("dy", dy), in("w", w)}};
  const Checked checked = check_backward(op, x_extents, w.extents(), dy, convolution, {&dy, &w});
  Pass pass{op, Routine::convolution_gradient, checked.type};
  const View gradient = checked.image(pass, dy);
  const View filter = checked.filter(pass, w);
  const View dx = checked.result(pass, x_extents);
  if (dy.size() == 0) op.fill(dx, 0);
  pass.for_each_slice({&gradient, &dx}, [&](BatchSlice& slice) {
    pass->convolve_backward_data(checked.how, slice.read(gradient), filter, slice.write(dx));
  });
  return pass.finish();
}

Tensor convolve_backward_filter(const Tensor& x, const Tensor& dy, const Dims& w_extents,
                                const Convolution& convolution, On stream) {
  Op op{backward_filter_name, stream, {in("x", x), in("dy", dy)}};
  const Checked checked = check_backward(op, x.extents(), w_extents, dy, convolution, {&x, &dy});
  Pass pass{op, Routine::convolution_gradient, checked.type};
  const View input = checked.image(pass, x);
  const View gradient = checked.image(pass, dy);
  const View dw = checked.result(pass, w_extents);
  if (x.size() == 0) op.fill(dw, 0);
  View part;  // of the sum, from a slice after the first
  pass.for_each_slice({&input, &gradient}, [&](const BatchSlice& slice) {
    if (!slice.is_first() && part.data == nullptr) part = op.temporary(dw.type, dw.layout);
    pass->convolve_backward_filter(checked.how, slice.read(input), slice.read(gradient), slice.is_first() ? dw : part);
    if (!slice.is_first()) apply(op, {Arithmetic::add}, dw, part, dw);
  });
  return pass.finish();
}

Tensor convolve_backward_bias(const Tensor& dy, On stream) {
  Op op{backward_bias_name, stream, {in("dy", dy)}};
  require_image(op, "dy", dy.extents());
  const ElementType type = op.common_type(floating_types);
  Dims axes = every_axis(dy);
  axes.erase(1);
  const Layout sums = Layout::dense({dy.extent(1)});
  const Folding folding{op, Fold{}, dy, split_along(op, dy.layout(), axes), sums};
  const Result db = op.result(type, sums);
  if (dy.size() == 0) op.fill(db, 0);
  folding.run(db.data);
  op.finish();
  return db.tensor;
}

}  // namespace tidemark::ops::dnn
