// Tensors that cuDNN cannot count are split along their first axis. All but the last test lower the limit.

#include "dnn/element_limit.hpp"
#include "ops/dnn/calls.hpp"
#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnSplitting);

class LoweredLimit {
 public:
  explicit LoweredLimit(Index limit) : before_{dnn::element_limit.exchange(limit)} {}
  LoweredLimit(const LoweredLimit&) = delete;
  LoweredLimit& operator=(const LoweredLimit&) = delete;
  ~LoweredLimit() { dnn::element_limit = before_; }

 private:
  Index before_;
};

void expect_same_in_pieces(Index limit, const std::function<Tensors()>& work) {
  const Tensors whole = work();
  const LoweredLimit lowered{limit};
  const Tensors split = work();
  for (std::size_t i = 0; i < whole.size(); ++i) EXPECT_TRUE(near(split[i], values_of(whole[i]), 2)) << "result " << i;
}

TEST_P(DnnSplitting, EveryLayerGivesTheSameInPieces) {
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

TEST_P(DnnSplitting, TensorOpsGiveTheSameInPieces) {
  for (const Arrangement arrangement : arrangements) {
    expect_same_in_pieces(40, [&] {
      const auto operand = [&](std::uint32_t seed) {
        return make(random_values({7, 3, 5}, seed), ElementType::f32, arrangement);
      };
      Tensors results{operand(1), operand(2), operand(3)};
      dnn::add(make(random_values({3, 1}, 4)), results[0], {}, stream());
      dnn::transform(results[0], results[1], {2, 3}, stream());
      dnn::set(results[2], 4, stream());
      results.push_back(dnn::op_tensor(results[1], make(random_values({7, 1, 1}, 5)), {}, stream()));
      const auto [values, indices] = dnn::reduce(results[1], {dnn::Statistic::max, {1}, true}, stream());
      results.insert(results.end(), {values, indices, dnn::reduce(results[1], {.axes = {2}}, stream()).values});
      return results;
    });
  }
}

TEST_P(DnnSplitting, StartsExactlyAtTheLimit) {
  const Tensor x = make(filled({4, 4, 1, 1}, 1));
  const auto calls_with = [&](Index limit) {
    const LoweredLimit lowered{limit};
    return calls_in(on_gpu() ? "cudnnPoolingForward" : "loop.pool", [&] {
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
  EXPECT_THAT([&] { dnn::reduce(x, {}, stream()); },
              is_refused("too many elements to be reduced along its first axis"));
  EXPECT_THAT([&] { dnn::convolve(x, x, {}, stream()); }, is_refused("w has too many elements"));
}

TEST_P(DnnSplitting, AHugeBatchIsSplitAtTheRealLimit) {
  if (!on_gpu()) GTEST_SKIP() << "it takes 14 GB";
  constexpr Index samples = 17;
  const Tensor x = ops::make_tensor(runtime(), ElementType::f16, {samples, 8, 4096, 4096});
  dnn::set(x, -1, stream());
  dnn::set(x.slice(0, samples - 1, samples), 2, stream());
  const auto expect_samples = [&](const Tensor& tensor, double most, double last) {
    Values expected = filled({samples, 1, 1, 1}, most);
    expected.data.back() = last;
    for (const dnn::Statistic statistic : {dnn::Statistic::min, dnn::Statistic::max}) {
      EXPECT_TRUE(near(dnn::reduce(tensor, {statistic, {1, 2, 3}}, stream()).values, expected));
    }
  };
  const Tensor w = make(filled({8, 8, 1, 1}, 1), ElementType::f16);
  expect_samples(dnn::convolve(x, w, {}, stream()), -8, 16);
  expect_samples(dnn::convolve_backward_data(x, w, x.extents(), {}, stream()), -8, 16);
  expect_samples(dnn::activate(x, {}, stream()), 0, 2);
  expect_samples(dnn::pool(x, {.window = {2}}, stream()), -1, 2);
  expect_samples(dnn::softmax(x, {}, stream()), 0.125, 0.125);
  expect_samples(dnn::op_tensor(x, x, {}, stream()), -2, 4);
}

}  // namespace
}  // namespace tidemark::test
