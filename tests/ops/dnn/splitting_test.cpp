// Tensors that cuDNN cannot count are split along their first axis. All but the huge tests lower the limit.

#include "frontends/dnn/element_limit.hpp"
#include "ops/dnn/calls.hpp"
#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnSplitting);

class LoweredLimit {
 public:
  explicit LoweredLimit(Index limit) : before_{ops::detail::element_limit.exchange(limit)} {}
  LoweredLimit(const LoweredLimit&) = delete;
  LoweredLimit& operator=(const LoweredLimit&) = delete;
  ~LoweredLimit() { ops::detail::element_limit = before_; }

 private:
  Index before_;
};

void expect_same_in_pieces(Index limit, const std::function<Tensors()>& work) {
  const Tensors whole = work();
  const LoweredLimit lowered{limit};
  const Tensors split = work();
  for (std::size_t i = 0; i < whole.size(); ++i) EXPECT_TRUE(near(split[i], values_of(whole[i]), 2)) << "result " << i;
}

TEST_P(DnnSplitting, EveryLayerGivesTheSameInSlices) {
  for (const LayerCase& layer : all_layer_cases()) {
    SCOPED_TRACE(layer.name);
    Tensors operands;
    for (const Values& each : layer.random_operands(stream())) operands.push_back(make(each));
    // The three samples come as two and one, or one by one, and most pieces start at an odd address.
    const Index limit = std::max(operands.front().size(), operands.back().size());
    expect_same_in_pieces(limit, [&] { return layer.both_ways(operands, stream()); });
    for (Tensor& operand : operands) operand = channels_last(operand, stream());
    expect_same_in_pieces(limit / 2, [&] { return layer.both_ways(operands, stream()); });
  }
}

TEST_P(DnnSplitting, StartsExactlyAtTheLimit) {
  const Tensor x = make(filled({4, 4, 1, 1}, 1));
  const auto calls_with = [&](Index limit) {
    const LoweredLimit lowered{limit};
    return calls_in(on_gpu() ? "kernel.pool" : "loop.pool", [&] {
      dnn::pool(x, {.window = {1}}, stream());
      stream().synchronize();
    });
  };
  EXPECT_EQ(calls_with(17), 1U);
  EXPECT_EQ(calls_with(16), 2U);
  EXPECT_EQ(calls_with(5), 4U);
  EXPECT_THAT([&] { calls_with(4); },
              is_refused("[4, 4, 1, 1] has more than 3 elements for each index of its first axis"));
}

TEST_P(DnnSplitting, RefusesWhatCannotBeSplit) {
  const Tensor x = make(filled({4, 4, 1, 1}, 1));
  const LoweredLimit lowered{16};
  EXPECT_THAT([&] { dnn::convolve(x, x, {}, stream()); }, is_refused("w has too many elements"));
}

/// 17 samples of 2^27 elements, of which all but the last hold one value.
class DnnHugeBatch : public OpTest {
 protected:
  static constexpr Index samples = 17;

  Tensor batch(double most, double last) {
    const Tensor x = ops::make_tensor(runtime(), ElementType::f16, {samples, 8, 4096, 4096});
    dnn::set(flat(x), most, stream());
    dnn::set(x.select(0, samples - 1), last, stream());
    return x;
  }

  /// Its first piece is as large as any can be.
  static Tensor flat(const Tensor& packed) { return packed.with_layout(ops::Layout::dense({packed.size()})); }

  testing::AssertionResult holds(const Tensor& packed, double most, double last) {
    Values expected = filled({samples, 1}, most);
    expected.data.back() = last;
    const Tensor rows = packed.with_layout(ops::Layout::dense({samples, packed.size() / samples}));
    const auto bound = [&](dnn::Statistic which) {
      return near(dnn::reduce(rows, {which, {1}}, stream()).values, expected);
    };
    const testing::AssertionResult lowest = bound(dnn::Statistic::min);
    return lowest ? bound(dnn::Statistic::max) : lowest;
  }
};
INSTANTIATE_TEST_SUITE_P(, DnnHugeBatch, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(DnnHugeBatch, OfImagesIsSplit) {
  const Tensor x = batch(-1, 2);
  const Tensor w = make(filled({8, 8, 1, 1}, 1), ElementType::f16);
  EXPECT_TRUE(holds(dnn::convolve(x, w, {}, stream()), -8, 16));
  EXPECT_TRUE(holds(dnn::convolve_backward_data(x, w, x.extents(), {}, stream()), -8, 16));
  EXPECT_TRUE(holds(dnn::pool(x, {.window = {2}}, stream()), -1, 2));
  EXPECT_TRUE(holds(dnn::pool_backward(x, x, x, {.window = {1}}, stream()), -1, 2));
}

TEST_P(DnnHugeBatch, OfRowsIsSplit) {
  const Tensor rows = batch(-1, 2).with_layout(ops::Layout::dense({samples << 24, 8}));
  EXPECT_TRUE(holds(dnn::softmax(rows, {}, stream()), 0.125, 0.125));
  EXPECT_TRUE(holds(dnn::softmax_backward(rows, rows, {}, stream()), 9, -60));
  EXPECT_TRUE(holds(dnn::lrn(rows, {.size = 1, .alpha = 1, .beta = 1, .k = 1}, stream()), -0.5, 0.4));
  EXPECT_TRUE(holds(dnn::lrn_backward(rows, rows, rows, {.alpha = 0, .beta = 1}, stream()), -0.5, 1));
  EXPECT_TRUE(holds(dnn::reduce(rows, {.axes = {1}}, stream()).values, -8, 16));
}

TEST_P(DnnHugeBatch, OfElementsIsTakenWhole) {
  const Tensor x = batch(-1, 2);
  EXPECT_TRUE(holds(dnn::activate(x, {}, stream()), 0, 2));
  EXPECT_TRUE(holds(dnn::activate_backward(x, x, x, {}, stream()), 0, 2));
  const Tensor sum = dnn::op_tensor(flat(x), flat(x), {}, stream());
  dnn::add(flat(x), sum, {}, stream());
  dnn::transform(flat(x), sum, {.beta = 1}, stream());
  EXPECT_TRUE(holds(sum, -4, 8));
}

}  // namespace
}  // namespace tidemark::test
