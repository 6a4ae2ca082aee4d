#include "network.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace demo {
namespace {

namespace dnn = ops::dnn;
using ops::Tensor;
using tidemark::ElementType;
using tidemark::Stream;

constexpr double learning_rate = 0.03;
constexpr double momentum = 0.9;

constexpr ops::Index first_width = 8;
constexpr ops::Index second_width = 16;
constexpr ops::Index features = second_width * (side / 4) * (side / 4);

const dnn::Convolution same_size{.padding = {1, 1}};
const dnn::Activation relu{.function = dnn::Function::relu};
const dnn::Pooling halve{.mode = dnn::Pool::max, .window = {2, 2}};
const dnn::Softmax log_softmax{.log = true};

std::vector<float> gaussian(const ops::Dims& extents, float spread, std::mt19937& random) {
  std::vector<float> values(static_cast<std::size_t>(ops::Layout::dense(extents).size()));
  std::normal_distribution<float> normal{0, spread};
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

}  // namespace

Parameter::Parameter(const char* name, const ops::Dims& extents, float spread, const Stream& stream,
                     std::mt19937& random)
    : values_{ops::from_values(stream, gaussian(extents, spread, random), extents, {.label = name})},
      velocity_{ops::make_tensor(stream, ElementType::f32, extents, {.label = "velocity", .zeroed = true})} {}

void Parameter::descend(const Tensor& gradient, const Stream& stream) const {
  ops::scal(momentum, velocity_, stream);
  ops::axpy(1, gradient, velocity_, stream);
  ops::axpy(-learning_rate, velocity_, values_, stream);
}

Stage::Stage(ops::Index inputs, ops::Index outputs, const Stream& stream, std::mt19937& random)
    : filters_{"filters", {outputs, inputs, 3, 3}, std::sqrt(2 / static_cast<float>(inputs * 9)), stream, random},
      bias_{"bias", {outputs}, 0.01F, stream, random} {}

Stage::Activations Stage::forward(const Tensor& input, const Stream& stream) const {
  const Tensor convolved =
      dnn::convolve_bias_activate(input, filters_.values(), bias_.values(), same_size, relu, stream);
  return {input, convolved, dnn::pool(convolved, halve, stream)};
}

Tensor Stage::backward(const Activations& kept, const Tensor& gradient, const Stream& stream) {
  const Tensor unpooled = dnn::pool_backward(kept.convolved, kept.pooled, gradient, halve, stream);
  return dnn::activate_backward(kept.convolved, kept.convolved, unpooled, relu, stream);
}

Tensor Stage::input_gradient(const Activations& kept, const Tensor& dy, const Stream& stream) const {
  return dnn::convolve_backward_data(dy, filters_.values(), kept.input.extents(), same_size, stream);
}

void Stage::descend(const Activations& kept, const Tensor& dy, const Stream& stream) const {
  const ops::Dims& extents = filters_.values().extents();
  filters_.descend(dnn::convolve_backward_filter(kept.input, dy, extents, same_size, stream), stream);
  bias_.descend(dnn::convolve_backward_bias(dy, stream), stream);
}

Network::Network(const Stream& stream, std::mt19937& random)
    : first_{channels, first_width, stream, random},
      second_{first_width, second_width, stream, random},
      classifier_{"classifier", {features, classes}, 0.01F, stream, random} {}

Tensor Network::train(const Batch& batch, const Stream& stream) const {
  const Stage::Activations first = first_.forward(batch.images, stream);
  const Stage::Activations second = second_.forward(first.pooled, stream);
  const Tensor flat = ops::reshape(second.pooled, {-1, features}, stream);
  const Tensor log_chances = dnn::softmax(ops::matmul(flat, classifier_.values(), stream), log_softmax, stream);

  // The loss is linear in the logarithms, so these weights are also its gradient.
  const Tensor weights = ops::divide(batch.answers, -static_cast<double>(flat.extent(0)), stream);
  Tensor loss = ops::dot(weights, log_chances, stream);

  const Tensor d_scores = dnn::softmax_backward(log_chances, weights, log_softmax, stream);
  const Tensor d_flat = ops::matmul(d_scores, classifier_.values().transpose(), stream);
  const Tensor d_second = Stage::backward(second, ops::reshape(d_flat, second.pooled.extents(), stream), stream);
  const Tensor d_first = Stage::backward(first, second_.input_gradient(second, d_second, stream), stream);

  classifier_.descend(ops::matmul(flat.transpose(), d_scores, stream), stream);
  second_.descend(second, d_second, stream);
  first_.descend(first, d_first, stream);
  return loss;
}

}  // namespace demo
