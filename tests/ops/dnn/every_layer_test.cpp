// What holds for every layer, forward and backward.

#include <numeric>

#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

class DnnEveryLayer : public OpTest {
 protected:
  void expect_all_agree(const std::vector<LayerCase>& cases) {
    for (const LayerCase& layer : cases) {
      SCOPED_TRACE(layer.name);
      const auto program = [&](const Tensors& in, const Stream& on) { return layer.both_ways(in, on); };
      expect_agreement(floating, layer.random_operands(stream()), program, 2);
    }
  }

  Tensors make_all(const std::vector<Values>& operands, ElementType type) {
    Tensors tensors;
    for (const Values& each : operands) tensors.push_back(make(each, type));
    return tensors;
  }

  static void expect_same(const Tensors& actual, const Tensors& expected) {
    for (std::size_t i = 0; i < actual.size(); ++i) EXPECT_TRUE(near(actual[i], values_of(expected[i]), 2)) << i;
  }
};
INSTANTIATE_TEST_SUITE_P(, DnnEveryLayer, testing::Values("host", "cuda"), [](const auto& each) { return each.param; });

double dot(const Values& a, const Values& b) {
  return std::inner_product(a.data.begin(), a.data.end(), b.data.begin(), 0.0);
}

TEST_P(DnnEveryLayer, MatchesPyTorch) {
  const auto reference = load_reference("dnn");
  for (const LayerCase& layer : all_layer_cases()) {
    SCOPED_TRACE(layer.name);
    const auto stored = [&](const std::string& name) { return reference.at(layer.name + "." + name); };
    std::vector<Values> operands(layer.extents.size());
    for (std::size_t i = 0; i < operands.size(); ++i) operands[i] = stored("in" + std::to_string(i));
    operands.push_back(stored("dy"));
    const Tensors results = layer.both_ways(make_all(operands, ElementType::f64), stream());
    EXPECT_TRUE(near(results[0], stored("y")));
    for (std::size_t i = 1; i < results.size(); ++i) {
      EXPECT_TRUE(near(results[i], stored("gradient" + std::to_string(i - 1)))) << "input " << i - 1;
    }
  }
}

TEST_P(DnnEveryLayer, GradientsMatchFiniteDifferences) {
  constexpr double step = 1e-6;
  for (const LayerCase& layer : all_layer_cases()) {
    const std::vector<Values> operands = layer.random_operands(stream());
    const Tensors results = layer.both_ways(make_all(operands, ElementType::f64), stream());
    for (std::size_t input = 0; input < layer.extents.size(); ++input) {
      const Values direction = random_values(layer.extents[input], 77);
      const auto loss_at = [&](double distance) {
        std::vector<Values> moved = operands;
        for (std::size_t i = 0; i < direction.data.size(); ++i) moved[input].data[i] += distance * direction.data[i];
        return dot(values_of(layer.forward(make_all(moved, ElementType::f64), stream())), operands.back());
      };
      EXPECT_NEAR((loss_at(step) - loss_at(-step)) / (2 * step), dot(values_of(results[input + 1]), direction), 1e-7)
          << layer.name << ", input " << input;
    }
  }
}

TEST_P(DnnEveryLayer, ConvolutionsAgreeInEveryTypeAndLayout) { expect_all_agree(convolution_cases()); }

TEST_P(DnnEveryLayer, TheOthersAgreeInEveryTypeAndLayout) { expect_all_agree(weightless_cases()); }

TEST_P(DnnEveryLayer, NeitherOrderIsCopiedAndResultsKeepIt) {
  for (const LayerCase& layer : all_layer_cases()) {
    SCOPED_TRACE(layer.name);
    Tensors operands = make_all(layer.random_operands(stream()), ElementType::f32);
    Tensors first;
    EXPECT_EQ(copies_in([&] { first = layer.both_ways(operands, stream()); }), 0U);
    for (const Tensor& result : first) EXPECT_TRUE(result.layout().is_dense());

    for (Tensor& operand : operands) operand = channels_last(operand, stream());
    Tensors last;
    EXPECT_EQ(copies_in([&] { last = layer.both_ways(operands, stream()); }), 0U);
    for (const Tensor& result : last) EXPECT_TRUE(has_channels_last(result));
    expect_same(last, first);
  }
}

TEST_P(DnnEveryLayer, TakesDenseViewsAtOddOffsets) {
  for (const LayerCase& layer : all_layer_cases()) {
    for (const ElementType type : floating) {
      SCOPED_TRACE(layer.name + " in " + std::string{to_string(type)});
      const Tensors operands = make_all(layer.random_operands(stream()), type);
      Tensors shifted;
      for (const Tensor& operand : operands) shifted.push_back(at_offset(operand, 1, stream()));
      expect_same(layer.both_ways(shifted, stream()), layer.both_ways(operands, stream()));
    }
  }
}

TEST_P(DnnEveryLayer, AnEmptyBatchGivesEmptyImagesAndZeroGradients) {
  for (LayerCase layer : all_layer_cases()) {
    layer.extents[0][0] = 0;
    const Tensors results = layer.both_ways(make_all(layer.random_operands(stream()), ElementType::f16), stream());
    EXPECT_EQ(results[0].extent(0), 0) << layer.name;
    for (std::size_t i = 1; i < results.size(); ++i) {
      EXPECT_TRUE(near(results[i], filled(layer.extents[i - 1], 0))) << layer.name;
    }
  }
}

}  // namespace
}  // namespace tidemark::test
