#include "ops/dnn/layer_cases.hpp"

#include <utility>

namespace tidemark::test {
namespace {

LayerCase convolution_case(std::string name, const Dims& x, const Dims& w, const dnn::Convolution& how) {
  return {std::move(name),
          {x, w},
          [=](const Tensors& in, const Stream& on) { return dnn::convolve(in[0], in[1], how, on); },
          [=](const Tensors& in, const Tensor& /*y*/, const Tensor& dy, const Stream& on) {
            return Tensors{dnn::convolve_backward_data(dy, in[1], in[0].extents(), how, on),
                           dnn::convolve_backward_filter(in[0], dy, in[1].extents(), how, on)};
          }};
}

LayerCase fused_case(std::string name, dnn::Function function) {
  LayerCase layer = convolution_case(std::move(name), {3, 3, 7, 6}, {5, 3, 3, 2}, {});
  layer.extents.push_back({5});
  layer.forward = [=](const Tensors& in, const Stream& on) {
    return dnn::convolve_bias_activate(in[0], in[1], in[2], {}, {function}, on);
  };
  layer.backward = [=, plain = layer.backward](const Tensors& in, const Tensor& y, const Tensor& dy, const Stream& on) {
    const Tensor before = dnn::activate_backward(y, y, dy, {function}, on);
    Tensors gradients = plain(in, y, before, on);
    gradients.push_back(dnn::convolve_backward_bias(before, on));
    return gradients;
  };
  return layer;
}

template <class How>
LayerCase unary_case(std::string name, const Dims& x, const How& how,
                     Tensor (*forward)(const Tensor&, const How&, ops::On),
                     Tensor (*backward)(const Tensor&, const Tensor&, const Tensor&, const How&, ops::On)) {
  return {std::move(name),
          {x},
          [=](const Tensors& in, const Stream& on) { return forward(in[0], how, on); },
          [=](const Tensors& in, const Tensor& y, const Tensor& dy, const Stream& on) {
            return Tensors{backward(in[0], y, dy, how, on)};
          }};
}

Tensor softmax_gradient(const Tensor& /*x*/, const Tensor& y, const Tensor& dy, const dnn::Softmax& how, ops::On on) {
  return dnn::softmax_backward(y, dy, how, on);
}

/// The axes with axis 1 moved to the end.
Dims channels_at_end(std::size_t rank) {
  Dims axes{0};
  for (Index axis = 2; std::cmp_less(axis, rank); ++axis) axes.push_back(axis);
  if (rank > 1) axes.push_back(1);
  return axes;
}

}  // namespace

std::vector<Values> LayerCase::random_operands(const Stream& stream) const {
  std::vector<Values> operands;
  Tensors in;
  for (const Dims& each : extents) {
    operands.push_back(random_values(each, static_cast<std::uint32_t>(operands.size())));
    in.push_back(ops::from_values(stream, operands.back().data, each));
  }
  operands.push_back(random_values(forward(in, stream).extents(), 9));
  return operands;
}

Tensors LayerCase::both_ways(const Tensors& operands, const Stream& stream) const {
  const Tensor y = forward(operands, stream);
  Tensors results = backward(operands, y, operands.back(), stream);
  results.insert(results.begin(), y);
  return results;
}

std::vector<LayerCase> convolution_cases() {
  const Dims x{3, 3, 7, 6};
  const Dims w{5, 3, 3, 2};
  return {convolution_case("plain", x, w, {}),
          convolution_case("strided", x, w, {.padding = {1, 2}, .stride = {2, 3}}),
          convolution_case("dilated", x, w, {.padding = {1}, .dilation = {3, 2}}),
          convolution_case("grouped", {3, 6, 5, 7}, {4, 3, 2, 3}, {.groups = 2}),
          convolution_case("depthwise", x, {3, 1, 3, 3}, {.padding = {1}, .groups = 3}),
          convolution_case("flipped", x, w, {.stride = {2}, .flipped = true}),
          convolution_case("volume", {3, 2, 5, 3, 4}, {3, 2, 2, 2, 3}, {.padding = {1, 0, 0}, .stride = {2, 1, 1}}),
          fused_case("fused_identity", dnn::Function::identity),
          fused_case("fused_relu", dnn::Function::relu),
          fused_case("fused_tanh", dnn::Function::tanh)};
}

std::vector<LayerCase> weightless_cases() {
  const Dims image{3, 5, 7, 3};
  const auto activation = [&](const char* name, dnn::Function function) {
    return unary_case(name, image, dnn::Activation{function, 0.5}, dnn::activate, dnn::activate_backward);
  };
  const auto pooling = [&](const char* name, dnn::Pool mode) {
    return unary_case(name, image, dnn::Pooling{.mode = mode, .window = {3, 2}, .padding = {1}, .stride = {2, 1}},
                      dnn::pool, dnn::pool_backward);
  };
  const auto volume = [](const char* name, dnn::Pool mode) {
    return unary_case(name, {3, 2, 5, 2, 7}, dnn::Pooling{.mode = mode, .window = {2}}, dnn::pool, dnn::pool_backward);
  };
  const auto lrn = [&](const char* name, Index size) {
    return unary_case(name, image, dnn::Lrn{.size = size, .alpha = 2, .k = 1.5}, dnn::lrn, dnn::lrn_backward);
  };
  const auto softmax = [&](const char* name, const dnn::Softmax& how) {
    return unary_case(name, image, how, dnn::softmax, softmax_gradient);
  };
  return {activation("identity", dnn::Function::identity),
          activation("relu", dnn::Function::relu),
          activation("clipped_relu", dnn::Function::clipped_relu),
          activation("elu", dnn::Function::elu),
          activation("sigmoid", dnn::Function::sigmoid),
          activation("tanh", dnn::Function::tanh),
          activation("swish", dnn::Function::swish),
          pooling("max", dnn::Pool::max),
          pooling("average", dnn::Pool::average),
          pooling("average_with_padding", dnn::Pool::average_with_padding),
          volume("max_volume", dnn::Pool::max),
          volume("average_volume", dnn::Pool::average),
          lrn("lrn_odd", 3),
          lrn("lrn_even", 4),
          softmax("softmax", {}),
          softmax("log_softmax", {.axis = -1, .log = true}),
          softmax("sample_softmax", {.whole_sample = true})};
}

std::vector<LayerCase> all_layer_cases() {
  std::vector<LayerCase> cases = convolution_cases();
  for (LayerCase& each : weightless_cases()) cases.push_back(std::move(each));
  return cases;
}

Tensor channels_last(const Tensor& tensor, const Stream& stream) {
  const Dims there = channels_at_end(tensor.rank());
  Dims back = there;
  for (std::size_t i = 0; i < there.size(); ++i) back[static_cast<std::size_t>(there[i])] = static_cast<Index>(i);
  return ops::dense(tensor.permute(there), stream).permute(back);
}

bool has_channels_last(const Tensor& tensor) {
  return tensor.permute(channels_at_end(tensor.rank())).layout().is_dense();
}

Tensor at_offset(const Tensor& dense, Index offset, const Stream& stream) {
  const Tensor shifted = ops::make_tensor(stream, dense.type(), {dense.size() + offset}, {.zeroed = true})
                             .with_layout(dense.layout(), offset);
  ops::copy(dense, shifted, stream);
  return shifted;
}

Values filled(const Dims& extents, double value) {
  return {extents, std::vector(static_cast<std::size_t>(ops::Layout::dense(extents).size()), value)};
}

}  // namespace tidemark::test
