#include <cmath>
#include <limits>

#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnLayers);

TEST_P(DnnLayers, BothProvidersTakeTheSameSideOfAKink) {
  const Tensor x = make({{2}, {0, 0.5}});
  const auto slopes = [&](dnn::Function function) {
    const dnn::Activation how{function, 0.5};
    return values_of(dnn::activate_backward(x, dnn::activate(x, how, stream()), make(filled({2}, 1)), how, stream()))
        .data;
  };
  EXPECT_THAT(slopes(dnn::Function::relu), testing::ElementsAre(0, 1));
  EXPECT_THAT(slopes(dnn::Function::clipped_relu), testing::ElementsAre(0, 1));
  EXPECT_THAT(slopes(dnn::Function::elu), testing::ElementsAre(1, 1));
}

TEST_P(DnnLayers, ANanIsNotLost) {
  const Tensor x = make({{1, 1, 1, 3}, {1, std::nan(""), 2}});
  const Tensor one = make(filled({1, 1, 1, 1}, 1));
  EXPECT_TRUE(near(dnn::activate(x, {}, stream()), values_of(x)));
  EXPECT_TRUE(near(dnn::activate(x, {dnn::Function::clipped_relu, 6}, stream()), values_of(x)));
  EXPECT_TRUE(near(dnn::convolve_bias_activate(x, one, make({{1}, {0}}), {}, {}, stream()), values_of(x)));
  EXPECT_TRUE(std::isnan(ops::item<float>(dnn::pool(x, {.window = {1, 3}}, stream()))));
  EXPECT_TRUE(std::isnan(ops::item<float>(dnn::reduce(x, {dnn::Statistic::min}, stream()).values)));
}

TEST_P(DnnLayers, TheFirstOfEqualMaximaGetsTheGradient) {
  const Tensor x = make({{1, 1, 2, 2}, {0, 7, 7, 7}});
  const dnn::Pooling how{.window = {2}};
  for (const bool deterministic : {false, true}) {
    ops::configure(runtime(), {.deterministic = deterministic});
    const Tensor y = dnn::pool(x, how, stream());
    EXPECT_TRUE(near(dnn::pool_backward(x, y, y, how, stream()), {{1, 1, 2, 2}, {0, 7, 0, 0}}));
  }
}

TEST_P(DnnLayers, PoolingTakesPaddingUpToTheWindow) {
  expect_agreement(wide_floating, {random_values({2, 2, 3, 4}, 1, -2, -1)}, [](const Tensors& in, const Stream& on) {
    Tensors results;
    for (const dnn::Pool mode : {dnn::Pool::max, dnn::Pool::average, dnn::Pool::average_with_padding}) {
      const dnn::Pooling how{.mode = mode, .window = {4}, .padding = {3}, .stride = {1, 5}};
      results.push_back(dnn::pool(in[0], how, on));
      results.push_back(dnn::pool_backward(in[0], results.back(), results.back(), how, on));
    }
    return results;
  });
}

TEST_P(DnnLayers, SoftmaxTakesLargeValuesAndAnyAxis) {
  const Tensor x = make({{2, 2}, {1000, 0, 1000, 1000}});
  EXPECT_TRUE(near(dnn::softmax(x, {}, stream()), {{2, 2}, {1, 0, 0.5, 0.5}}));
  EXPECT_TRUE(near(dnn::softmax(x, {.axis = 0}, stream()), {{2, 2}, {0.5, 0, 0.5, 1}}));
  EXPECT_TRUE(near(dnn::softmax(x.select(0, 0), {.axis = 0, .log = true}, stream()), {{2}, {0, -1000}}));
  EXPECT_EQ(dnn::softmax(x.slice(1, 0, 0), {}, stream()).extents(), (Dims{2, 0}));
}

TEST_P(DnnLayers, ActivationsAgreeFarFromZeroAndInPacks) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  for (const double value : {-inf, -1e4, -88.0, -17.0, -1e-3, 0.0, 17.0, 88.0, 1e4, inf, std::nan("")}) {
    SCOPED_TRACE(value);
    Values x = random_values({3, 16}, 1, -6, 6);
    x.data[21] = value;
    expect_agreement(
        floating, {x, filled({3, 16}, 1)},
        [](const Tensors& in, const Stream& on) {
          Tensors results;
          for (int function = 0; function <= static_cast<int>(dnn::Function::swish); ++function) {
            const dnn::Activation how{static_cast<dnn::Function>(function), 1.5};
            results.push_back(dnn::activate(in[0], how, on));
            results.push_back(dnn::activate_backward(in[0], results.back(), in[1], how, on));
          }
          return results;
        },
        2);
  }
}

TEST_P(DnnLayers, ActivationTakesAScalar) {
  EXPECT_TRUE(near(dnn::activate(make({{}, {-3}}), {}, stream()), {{}, {0}}));
}

TEST_P(DnnLayers, LrnWorksAtItsBoundsAndRefusesWhatIsBeyond) {
  for (const Index channels : {1, 3, 20}) {
    expect_agreement(wide_floating, {random_values({2, channels, 3}, 1)}, [](const Tensors& in, const Stream& on) {
      Tensors results;
      for (const Index size : {1, 16}) {
        const dnn::Lrn how{.size = size, .alpha = 1e-3, .beta = 0.01, .k = 1e-5};
        results.push_back(dnn::lrn(in[0], how, on));
        results.push_back(dnn::lrn_backward(in[0], results.back(), in[0], how, on));
      }
      return results;
    });
  }
  const Tensor x = make(filled({2, 3}, 1));
  const auto with = [&](const dnn::Lrn& how) { return [&, how] { dnn::lrn(x, how, stream()); }; };
  EXPECT_THAT(with({.size = 0}), is_refused("dnn_lrn(x: f32[2, 3]): the size 0 must be from 1 to 16"));
  EXPECT_THAT(with({.size = 17}), is_refused("the size 17"));
  EXPECT_THAT(with({.beta = 0.009}), is_refused("beta is 0.009, and must be at least 0.01"));
  EXPECT_THAT(with({.k = 0}), is_refused("k is 0, and must be at least 1e-5"));
  EXPECT_THAT(with({.alpha = std::nan("")}), is_refused("must be finite"));
}

TEST_P(DnnLayers, LrnTakesManyPixelsWithChannelsLast) {
  const Tensor x = make(random_values({1, 3, 300, 300}, 1));
  const dnn::Lrn how{.size = 3, .alpha = 2};
  EXPECT_TRUE(near(dnn::lrn(channels_last(x, stream()), how, stream()), values_of(dnn::lrn(x, how, stream()))));
}

TEST_P(DnnLayers, RefuseWhatDoesNotFit) {
  const Tensor x = make(filled({1, 2, 4, 4}, 1));
  const auto with = [&](const dnn::Pooling& how) { return [&, how] { dnn::pool(x, how, stream()); }; };
  EXPECT_THAT(with({}), is_refused("dnn_pool(x: f32[1, 2, 4, 4]): the window [] must have 1 or 2 values"));
  EXPECT_THAT(with({.window = {5}}), is_refused("a window of [5, 5] does not fit in [4, 4]"));
  EXPECT_THAT(with({.window = {2}, .padding = {2}}), is_refused("could hold nothing but the padding [2, 2]"));
  EXPECT_THAT([&] { dnn::pool_backward(x, x, x, {.window = {2}}, stream()); },
              is_refused("y and dy must have the extents [1, 2, 2, 2]"));
  EXPECT_THAT([&] { dnn::activate(x, {dnn::Function::clipped_relu, -1}, stream()); },
              is_refused("the coefficient -1 must be finite and not negative"));
  EXPECT_THAT([&] { dnn::activate_backward(x, x, x.select(0, 0), {}, stream()); },
              is_refused("the extents must be the same"));
  EXPECT_THAT([&] { dnn::softmax(x, {.axis = 4}, stream()); }, is_refused("have no axis 4"));
}

}  // namespace
}  // namespace tidemark::test
