// Ops in real CUDA graphs. No test warms up before it captures, so handles, plans and constants are made meanwhile.

#include <algorithm>
#include <future>
#include <optional>
#include <random>

#include "tidemark/checks.hpp"
#include "tidemark/ops.hpp"

#include "demo/captured_step.hpp"
#include "ops/dnn/layer_cases.hpp"
#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using demo::Graph;

class CapturedOps : public OpTest {
 protected:
  /// Captures the program once, and launches it on several sets of inputs, which the host writes.
  void expect_replays(const std::vector<Dims>& extents, ElementType type, const Program& program) {
    Tensors inputs;
    for (const Dims& each : extents) inputs.push_back(make(random_values(each, 0), type));
    Tensors results;
    const Graph graph{stream(), [&] { results = program(inputs, stream()); }};

    std::uint32_t seed = 0;
    for (int launch = 0; launch < 3; ++launch) {
      Tensors copies;
      for (const Tensor& input : inputs) {
        set_on_host(input, copies.emplace_back(make(random_values(input.extents(), ++seed), type)));
      }
      graph.launch(stream());
      const Tensors expected = program(copies, stream());
      for (std::size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(near(results[i], values_of(expected[i]), 2)) << i;
    }
  }

  static void set_on_host(const Tensor& to, const Tensor& from) {
    const std::optional<AnyBuffer>& source = from.buffer();
    const std::optional<AnyBuffer>& target = to.buffer();
    if (source && target) std::ranges::copy(source->read_bytes(host), target->overwrite_bytes(host).begin());
  }
};
INSTANTIATE_TEST_SUITE_P(, CapturedOps, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(CapturedOps, BlasReplays) {
  for (const ElementType type : floating) {
    SCOPED_TRACE(to_string(type));
    expect_replays({{2, 3, 64, 96}, {3, 96, 64}, {5000}, {5000}}, type, [](const Tensors& in, const Stream& on) {
      const Tensor triangle = ops::multiply(in[0].select(0, 0).select(0, 0).slice(1, 0, 64), 0.05, on);
      const Tensor solved = ops::clone(in[1].select(0, 0).transpose(), on);
      ops::trsm(1, triangle, ops::Triangle::lower, ops::Diagonal::unit, solved, on);
      ops::axpy(0.5, in[2], in[3], on);
      ops::scal(2, in[2], on);
      ops::swap(in[2], in[3], on);
      return Tensors{ops::dot(in[2], in[3], on),
                     ops::asum(in[2], on),
                     ops::nrm2(in[2], on),
                     ops::iamax(in[2], on),
                     ops::matmul(in[0], in[1], on),
                     ops::matmul(in[1].select(0, 1), in[2].slice(0, 0, 64), on),
                     solved,
                     in[3]};
    });
  }
}

TEST_P(CapturedOps, KernelsReplay) {
  expect_replays({{6, 50, 700}, {50, 1}}, ElementType::f32, [](const Tensors& in, const Stream& on) {
    const Tensor filled = ops::make_tensor(on, ElementType::f32, {4});
    ops::fill(filled, 2, on);
    ops::axpy(1, ops::constant(std::array{1.0F, 2.0F, 3.0F, 4.0F}, {4}, on), filled, on);
    Tensors results{ops::exp(ops::add(in[0], in[1], on), on),
                    ops::sum(in[0], on),
                    ops::norm_l2(in[0], {0, 2}, on),
                    ops::argmax(in[0].slice(2, 0, 600, 2), 1, on),
                    ops::cast(in[0].permute({2, 0, 1}), ElementType::f16, on),
                    filled};
    ops::purge_tads(on);
    return results;
  });
}

TEST_P(CapturedOps, LayersReplay) {
  for (const LayerCase& layer : all_layer_cases()) {
    SCOPED_TRACE(layer.name);
    Tensors inputs;
    for (const Dims& each : layer.extents) inputs.push_back(make(random_values(each, 0)));
    Tensor y;
    const Graph forward{stream(), [&] { y = layer.forward(inputs, stream()); }};
    std::vector<Dims> extents = layer.extents;
    extents.push_back(y.extents());
    expect_replays(extents, ElementType::f32,
                   [&](const Tensors& in, const Stream& on) { return layer.both_ways(in, on); });
  }
}

TEST_P(CapturedOps, OnlyTheCapturesOwnTemporariesAreReused) {
  Tensor older = ops::add(make({{2}, {1, 2}}), 1, stream());
  const std::uint64_t before = ops::stats(runtime()).reused_temporaries;
  Tensor result;
  const Graph graph{stream(), [&] {
                      result = ops::negate(ops::multiply(std::move(older), 2, stream()), stream());
                      result = ops::add(make({{2}, {1, 1}}), result, stream());
                    }};
  EXPECT_EQ(ops::stats(runtime()).reused_temporaries, before + 1);
  for (int launch = 0; launch < 3; ++launch) graph.launch(stream());
  EXPECT_TRUE(near(result, {{2}, {-3, -5}}));
}

TEST_P(CapturedOps, ARefusalLeavesTheCaptureAndTheDataIntact) {
  set_finite_checks(runtime(), true);
  set_locality_mode(runtime(), LocalityMode::count);
  const Tensor a = make({{2, 2}, {1, 0, 0, 1}});
  const Graph graph{stream(), [&] {
                      ops::scal(2, a, stream());
                      EXPECT_THAT([&] { ops::inverse(a, stream()); }, is_refused("cannot be captured"));
                      EXPECT_THAT([&] { ops::to_vector<float>(a); }, is_refused("during a graph capture"));
                      const Tensor sum = ops::make_tensor(stream(), a.type(), {2, 2}, {.zeroed = true});
                      EXPECT_THAT([&] { ops::axpy(1, a, sum, stream()); }, is_refused("no launch would restore"));
                    }};
  EXPECT_TRUE(near(a, {{2, 2}, {1, 0, 0, 1}}));
  graph.launch(stream());
  graph.launch(stream());
  EXPECT_TRUE(near(ops::inverse(a, stream()), {{2, 2}, {0.25, 0, 0, 0.25}}));
}

TEST_P(CapturedOps, AnotherThreadsFirstOpsLeaveTheCaptureIntact) {
  const Tensor x = make({{1}, {1}});
  const auto beside = [&] {
    const Stream other = runtime().make_stream("other");
    const Tensor a = make({{2, 2}, {1, 2, 3, 4}});
    const Tensor image = make(filled({1, 2, 3, 3}, 1));
    EXPECT_TRUE(near(ops::matmul(a, ops::inverse(a, other), other), {{2, 2}, {1, 0, 0, 1}}, 4));
    EXPECT_TRUE(near(dnn::convolve(image, image, {}, other), filled({1, 1, 1, 1}, 18)));
  };
  const Graph graph{stream(), [&] {
                      ops::add(x, 1, x, stream());
                      std::async(std::launch::async, beside).get();
                    }};
  graph.launch(stream());
  EXPECT_EQ(ops::item<int>(x), 2);
}

TEST_P(CapturedOps, TheStreamsOfACaptureFollowEachOther) {
  const Stream side = runtime().make_stream("side");
  Device& device = runtime().device();
  const EventHandle event = device.create_event();
  const auto join = [&](const Stream& later, const Stream& earlier) {
    device.record(event, earlier.handle());
    device.wait(later.handle(), event);
  };
  const Tensor x = ops::make_tensor(stream(), ElementType::f32, {1 << 24}, {.zeroed = true});
  Tensor least;
  const Graph graph{stream(), [&] {
                      join(side, stream());
                      for (int i = 0; i < 20; ++i) ops::add(x, 1, x, side);
                      least = ops::min(x, stream());
                      join(stream(), side);
                    }};
  device.destroy_event(event);
  for (int launch = 1; launch < 4; ++launch) {
    graph.launch(stream());
    EXPECT_EQ(ops::item<int>(least), 20 * launch);
  }
}

TEST_P(CapturedOps, AGraphRunsBesideTheStreamThatItWasCapturedOn) {
  // Products of this shape are split along k, and their partial sums lie in cuBLAS's workspace.
  const Tensor a = make(random_values({32, 1 << 16}, 1));
  const Tensor b = make(random_values({32, 1 << 16}, 2));
  const Values of_a = values_of(ops::matmul(a, a.transpose(), stream()));
  const Values of_b = values_of(ops::matmul(b, b.transpose(), stream()));
  const Stream other = runtime().make_stream("other");
  const GraphMemory memory = runtime().make_graph_memory();
  memory.launch_on(other);
  Tensor product;
  const Graph graph = [&] {
    const CaptureScope scope = memory.capture(stream());
    return Graph{stream(), [&] { product = ops::matmul(a, a.transpose(), stream()); }};
  }();
  for (int launch = 0; launch < 50; ++launch) {
    graph.launch(other);
    EXPECT_TRUE(near(ops::matmul(b, b.transpose(), stream()), of_b));
    EXPECT_TRUE(near(product, of_a));
  }
}

TEST_P(CapturedOps, AGraphsMemoryReturnsWithIt) {
  const Tensor x = make(random_values({1 << 20}, 1));
  const Values expected = values_of(ops::exp(x, stream()));
  runtime().trim();
  const std::size_t reserved = runtime().stats().bytes.reserved;
  {
    Tensor y;
    const Graph graph{stream(), [&] { y = ops::exp(ops::clone(x, stream()), stream()); }};
    graph.launch(stream());
    EXPECT_TRUE(near(y, expected));
  }
  runtime().trim();
  EXPECT_EQ(runtime().stats().bytes.reserved, reserved);
}

TEST_P(CapturedOps, TheDemosStepGivesTheSameLosses) {
  ops::configure(runtime(), {.deterministic = true});
  std::mt19937 random{1};
  const demo::DataSet data{stream(), random};
  std::mt19937 same = random;
  const demo::Network captured{stream(), random};
  const demo::Network plain{stream(), same};

  const demo::CapturedStep step{captured, data.batch(0), stream()};
  std::vector<float> losses;
  for (std::size_t i = 0; i < 200; ++i) {
    losses.push_back(ops::item<float>(step.train(data.batch(i))));
    ASSERT_EQ(losses.back(), ops::item<float>(plain.train(data.batch(i), stream()))) << "step " << i;
  }
  EXPECT_LT(losses.back(), losses.front() / 2);
}

}  // namespace
}  // namespace tidemark::test
