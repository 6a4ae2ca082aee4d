#include <algorithm>

#include "tidemark/ops/dnn/layers.hpp"

#include "frontends/dnn/images.hpp"
#include "frontends/dnn/pass.hpp"
#include "frontends/reduce/folding.hpp"

namespace tidemark::ops::dnn {
namespace {

const OpName pool_name{"dnn_pool"};
const OpName pool_backward_name{"dnn_pool_backward"};

/// A pooling that has been checked, with nothing left to defaults.
struct CheckedPooling {
  ElementType type;
  Pooling how;
  Layout x;
  Layout y;
};

CheckedPooling check(const Op& op, const Tensor& x, const Pooling& given) {
  const ElementType type = op.common_type(floating_types);
  const Dims& image = x.extents();
  require_image(op, "x", image);
  op.require(given.mode <= Pool::average_with_padding, "there is no such mode");

  Pooling how = given;
  how.window = for_each_axis(op, "window", given.window, image, 1, {});
  how.padding = for_each_axis(op, "padding", given.padding, image, 0, {0});
  how.stride = for_each_axis(op, "stride", given.stride, image, 1, how.window);
  op.require(fits_whole(op.dense(how.window)), "the window {} has too many elements", how.window);
  for (std::size_t axis = 0; axis < how.window.size(); ++axis) {
    op.require(how.padding[axis] < how.window[axis] && image[axis + 2] > 0,
               "a window of {} could hold nothing but the padding {}", how.window, how.padding);
  }
  const Dims y = window_places(op, image, how.window, how.padding, how.stride);
  require_splittable(op, y);

  const Channels channels = channels_of({&x});
  return {type, how, image_layout(image, channels), image_layout(y, channels)};
}

/// Whether the one window is the whole image, and so large that threads should share it.
bool is_global(const Pooling& how, const Tensor& x) {
  constexpr Index most_for_one_thread = 16;
  return how.window == spatial(x.extents()) && std::ranges::max(how.padding) == 0 &&
         Layout::dense(how.window).size() > most_for_one_thread;
}

Tensor pool_globally(Op& op, const CheckedPooling& checked, const Tensor& x) {
  const TadSplit split = split_along(op, x.layout(), spatial(every_axis(x)));
  const Fold fold =
      checked.how.mode == Pool::max ? Fold{Fold::Kind::greatest} : Fold{.kind = Fold::Kind::sum, .averaged = true};
  const Folding folding{op, fold, x, split, Layout::dense(split.rest.extents)};
  const Result y = op.result(checked.type, checked.y);
  folding.run(y.data);
  op.finish();
  return y.tensor;
}

}  // namespace

Tensor pool(const Tensor& x, const Pooling& pooling, On stream) {
  Op op{pool_name, stream, {in("x", x)}};
  const CheckedPooling checked = check(op, x, pooling);
  if (is_global(checked.how, x)) return pool_globally(op, checked, x);
  Pass pass{op, Routine::other, checked.type};
  const View input = pass.read(x, checked.x);
  const View y = pass.result(checked.y);
  pass.for_each_slice({&input, &y},
                      [&](BatchSlice& slice) { pass->pool(checked.how, slice.read(input), slice.write(y)); });
  return pass.finish();
}

Tensor pool_backward(const Tensor& x, const Tensor& y, const Tensor& dy, const Pooling& pooling, On stream) {
  Op op{pool_backward_name, stream, {in("x", x), in("y", y), in("dy", dy)}};
  const CheckedPooling checked = check(op, x, pooling);
  op.require(y.extents() == checked.y.extents && dy.extents() == checked.y.extents, "y and dy must have the extents {}",
             checked.y.extents);
  Pass pass{op, Routine::other, checked.type};
  const View input = pass.read(x, checked.x);
  const View gradient = pass.read(dy, checked.y);
  const View dx = pass.result(checked.x);
  pass.for_each_slice({&input, &gradient}, [&](BatchSlice& slice) {
    pass->pool_backward(checked.how, slice.read(input), slice.read(gradient), slice.write(dx));
  });
  return pass.finish();
}

}  // namespace tidemark::ops::dnn
