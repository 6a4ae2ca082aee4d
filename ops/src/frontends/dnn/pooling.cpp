#include "tidemark/ops/dnn/layers.hpp"

#include "frontends/dnn/images.hpp"
#include "frontends/dnn/pass.hpp"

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

}  // namespace

Tensor pool(const Tensor& x, const Pooling& pooling, On stream) {
  Op op{pool_name, stream, {in("x", x)}};
  const CheckedPooling checked = check(op, x, pooling);
  Pass pass{op, Routine::pooling, checked.type};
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
  Pass pass{op, Routine::pooling, checked.type};
  const View input = pass.read(x, checked.x);
  const View output = pass.read(y, checked.y);
  const View gradient = pass.read(dy, checked.y);
  const View dx = pass.result(checked.x);
  pass.for_each_slice({&input, &output}, [&](BatchSlice& slice) {
    pass->pool_backward(checked.how, slice.read(input), slice.read(output), slice.read(gradient), slice.write(dx));
  });
  return pass.finish();
}

}  // namespace tidemark::ops::dnn
