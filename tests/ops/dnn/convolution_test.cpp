#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnConvolution);

TEST_P(DnnConvolution, FlippingMirrorsTheFilter) {
  const Tensor x = make({{1, 1, 1, 3}, {1, 2, 3}});
  const Tensor w = make({{1, 1, 1, 2}, {10, 1}});
  EXPECT_TRUE(near(dnn::convolve(x, w, {}, stream()), {{1, 1, 1, 2}, {12, 23}}));
  EXPECT_TRUE(near(dnn::convolve(x, w, {.flipped = true}, stream()), {{1, 1, 1, 2}, {21, 32}}));
}

TEST_P(DnnConvolution, AFilterInTheOtherOrderIsTheOnlyCopy) {
  const Tensor x = channels_last(make(random_values({2, 3, 5, 5}, 1)), stream());
  const Tensor w = make(random_values({4, 3, 3, 3}, 2));
  Tensor y;
  EXPECT_EQ(copies_in([&] { y = dnn::convolve(x, w, {}, stream()); }), 1U);
  EXPECT_TRUE(has_channels_last(y));
}

TEST_P(DnnConvolution, AnImageOfOneChannelPassesOnItsOrder) {
  const Tensor w = make(random_values({4, 1, 3, 3}, 2));
  const Tensor first = dnn::convolve(make(random_values({2, 1, 5, 5}, 1)), w, {}, stream());
  const Tensor x = make(random_values({2, 5, 5, 1}, 1)).permute({0, 3, 1, 2});
  Tensor last;
  EXPECT_EQ(copies_in([&] { last = dnn::convolve(x, w, {}, stream()); }), 0U);
  EXPECT_TRUE(first.layout().is_dense());
  EXPECT_TRUE(has_channels_last(last));
  EXPECT_TRUE(near(last, values_of(first)));
}

TEST_P(DnnConvolution, TakesExtentsOfOneInEitherOrder) {
  const std::vector<std::array<Dims, 2>> shapes{{{{2, 1, 5, 4}, {3, 1, 3, 3}}},
                                                {{{2, 3, 1, 1}, {4, 3, 3, 3}}},
                                                {{{1, 3, 4, 1}, {1, 3, 1, 1}}},
                                                {{{1, 1, 1, 1}, {1, 1, 1, 1}}}};
  for (const auto& [x, w] : shapes) {
    SCOPED_TRACE(to_string(x));
    expect_agreement(wide_floating, {random_values(x, 1), random_values(w, 2)},
                     [](const Tensors& in, const Stream& on) {
                       const dnn::Convolution how{.padding = {1}};
                       const Tensor y = dnn::convolve(in[0], in[1], how, on);
                       return Tensors{y, dnn::convolve_backward_data(y, in[1], in[0].extents(), how, on),
                                      dnn::convolve_backward_filter(in[0], y, in[1].extents(), how, on),
                                      dnn::convolve_backward_bias(y, on)};
                     });
  }
}

TEST_P(DnnConvolution, ASumOfNoTermsIsZero) {
  const Tensor no_channels = make(filled({2, 0, 3, 3}, 0));
  const Tensor w = make(filled({2, 0, 3, 3}, 0));
  EXPECT_TRUE(near(dnn::convolve(no_channels, w, {}, stream()), filled({2, 2, 1, 1}, 0)));
  EXPECT_TRUE(near(dnn::convolve_bias_activate(no_channels, w, make({{2}, {-1, 3}}), {}, {}, stream()),
                   {{2, 2, 1, 1}, {0, 3, 0, 3}}));

  const Tensor no_filters = make(filled({0, 2, 1, 1}, 0));
  EXPECT_TRUE(
      near(dnn::convolve_backward_data(no_channels, no_filters, {2, 2, 3, 3}, {}, stream()), filled({2, 2, 3, 3}, 0)));

  const Tensor no_rows = make(filled({1, 1, 0, 1}, 0));
  EXPECT_TRUE(
      near(dnn::convolve(no_rows, make(filled({1, 1, 1, 1}, 1)), {.padding = {1}}, stream()), filled({1, 1, 2, 3}, 0)));
}

TEST_P(DnnConvolution, SixteenBitDataIsSummedInF32) {
  // In their own type, these sums would stop growing at 2048 or at 256.
  for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
    const Tensor deep = make(filled({1, 4096, 1, 1}, 1), type);
    const Tensor wide = make(filled({1, 1, 64, 64}, 1), type);
    EXPECT_EQ(ops::item<double>(dnn::convolve(deep, deep, {}, stream())), 4096);
    EXPECT_EQ(ops::item<double>(dnn::convolve_backward_filter(wide, wide, {1, 1, 1, 1}, {}, stream())), 4096);
    EXPECT_EQ(ops::item<double>(dnn::convolve_backward_bias(wide, stream())), 4096);
    EXPECT_EQ(ops::item<double>(dnn::reduce(wide, {}, stream()).values), 4096);
    EXPECT_EQ(ops::item<double>(dnn::pool(wide, {.mode = dnn::Pool::average, .window = {64}}, stream())), 1);
  }
}

TEST_P(DnnConvolution, ASmallScratchLimitChangesNoResult) {
  const LayerCase layer = convolution_cases().front();
  Tensors operands;
  for (const Values& each : layer.random_operands(stream())) operands.push_back(make(each));
  const Tensors roomy = layer.both_ways(operands, stream());
  ops::configure(runtime(), {.scratch_limit = 1000});
  const Tensors tight = layer.both_ways(operands, stream());
  for (std::size_t i = 0; i < roomy.size(); ++i) EXPECT_TRUE(near(tight[i], values_of(roomy[i]))) << i;
}

TEST_P(DnnConvolution, RefusesWhatDoesNotFit) {
  const Tensor x = make(filled({2, 4, 5, 5}, 1));
  const Tensor w = make(filled({6, 4, 3, 3}, 1));
  const auto with = [&](const dnn::Convolution& how) { return [&, how] { dnn::convolve(x, w, how, stream()); }; };
  EXPECT_THAT(with({.groups = 2}),
              is_refused("dnn_convolve(x: f32[2, 4, 5, 5], w: f32[6, 4, 3, 3]): each filter must have 2 channels"));
  EXPECT_THAT(with({.groups = 4}), is_refused("4 channels and 6 filters cannot be divided into 4 groups"));
  EXPECT_THAT(with({.groups = 0}), is_refused("into 0 groups"));
  EXPECT_THAT(with({.padding = {1, 1, 1}}), is_refused("the padding [1, 1, 1] must have 1 or 2 values"));
  EXPECT_THAT(with({.padding = {-1}}), is_refused("the padding [-1] must be from 0 to 2147483647"));
  EXPECT_THAT(with({.padding = {1 << 30}}), is_refused("makes an extent of more than 2147483647"));
  EXPECT_THAT(with({.padding = {1 << 20}}), is_refused("elements for each index of its first axis"));
  EXPECT_THAT(with({.stride = {0}}), is_refused("the stride [0] must be from 1"));
  EXPECT_THAT(with({.dilation = {3}}), is_refused("a window of [7, 7] does not fit in [5, 5] with the padding [0, 0]"));

  EXPECT_THAT([&] { dnn::convolve(x.select(0, 0), w, {}, stream()); }, is_refused("x must have 4 or 5 axes"));
  EXPECT_THAT([&] { dnn::convolve(x, w.select(0, 0), {}, stream()); }, is_refused("w must have as many axes as x"));
  EXPECT_THAT([&] { dnn::convolve(x, w.slice(2, 0, 0), {}, stream()); }, is_refused("the filter's extents [0, 3]"));
  EXPECT_THAT([&] { dnn::convolve(x, ops::cast(w, ElementType::f16, stream()), {}, stream()); },
              is_refused("the types must be the same"));
  EXPECT_THAT([&] { dnn::convolve_backward_bias(ops::cast(x, ElementType::i32, stream()), stream()); },
              is_refused("the type must be one of f64, f32, f16, bf16"));
  EXPECT_THAT([&] { dnn::convolve_bias_activate(x, w, make(filled({4}, 1)), {}, {}, stream()); },
              is_refused("bias must have the extents [6]"));
  EXPECT_THAT([&] { dnn::convolve_backward_data(x, w, x.extents(), {}, stream()); },
              is_refused("dy must have the extents [2, 6, 3, 3]"));
  EXPECT_THAT([&] { dnn::convolve_backward_filter(x, x, {6, -4, 3, 3}, {}, stream()); }, is_refused("negative"));
}

}  // namespace
}  // namespace tidemark::test
