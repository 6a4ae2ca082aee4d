// Softmax on every kind of line for which the GPU has a different plan.

#include <cmath>
#include <limits>
#include <random>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "backends/cuda/softmax/softmax_planner.hpp"
#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

using ops::SoftmaxPlan;

constexpr double endless = std::numeric_limits<double>::infinity();

/// The softmax is along the middle axis. The lengths lie on both sides of where a team or a part is full.
std::vector<Dims> slab_shapes() {
  std::vector<Dims> shapes{{3000, 10, 1},  {600, 64, 1},   {300, 197, 1},  {9000, 77, 1}, {3, 32000, 1}, {3, 50257, 1},
                           {2, 140001, 1}, {1, 420000, 1}, {1, 420001, 1}, {2, 21, 1024}, {5, 2, 49},    {2, 257, 72},
                           {1, 2100, 64},  {1, 52001, 8},  {2, 26001, 3},  {1, 1100, 33}};
  for (const Index length : {1, 2, 8, 19, 21, 32, 71, 73, 129, 4096, 4097, 8192, 8200, 16384, 16385}) {
    shapes.push_back({3, length, 1});
  }
  std::mt19937 engine{20};
  const auto up_to = [&](unsigned most) { return static_cast<Index>(engine() % most + 1); };
  for (int i = 0; i < 12; ++i) shapes.push_back({up_to(5), up_to(300), up_to(5) * (i % 2 == 0 ? 8 : 1)});
  return shapes;
}

SoftmaxPlan plan_of(const Dims& shape, ElementType type, bool backward, bool has_clusters) {
  const ops::View view{nullptr, type, ops::Layout::dense(shape)};
  return ops::plan_softmax(false, view, backward ? &view : nullptr, view, has_clusters);
}

void expect_sound(const SoftmaxPlan& plan, bool has_clusters) {
  const auto lanes = static_cast<int>(16 / element_size(plan.type));
  const bool along = plan.packing == SoftmaxPlan::Packing::along;
  const Index steps = along ? plan.length / lanes : plan.length;
  const Index in_part = Index{plan.steps_per_member} << plan.team_shift;
  EXPECT_GE(in_part * plan.parts.value(), steps);
  EXPECT_LT(in_part * (plan.parts.value() - 1), steps);
  EXPECT_LE(1 << (plan.team_shift + plan.neighbour_shift), ops::block_threads);
  EXPECT_TRUE(!along || plan.length % lanes == 0 || 1 << plan.team_shift >= lanes);
  EXPECT_TRUE(plan.parts.value() == 1 || plan.items_per_block() == 1 << plan.neighbour_shift);
  EXPECT_TRUE(plan.phase != SoftmaxPlan::Phase::whole ||
              plan.parts.value() <= (has_clusters ? SoftmaxPlan::most_in_cluster : 1));
}

TEST(SoftmaxPlanner, CoversEveryStepWithinTheKernelsLimits) {
  std::mt19937 engine{1};
  const auto of_bits = [&](unsigned most) { return static_cast<Index>(engine() % (1U << engine() % most) + 1); };
  for (unsigned round = 0; round < 20000 && !HasFailure(); ++round) {
    const Dims shape{of_bits(10), of_bits(20), round % 3 == 0 ? 1 : of_bits(9)};
    if (ops::Layout::dense(shape).size() > 1 << 30) continue;
    SCOPED_TRACE(to_string(shape));
    const bool has_clusters = (round & 8) != 0;
    expect_sound(plan_of(shape, floating[round % 4], (round & 4) != 0, has_clusters), has_clusters);
  }
}

TEST(SoftmaxPlanner, TheShapesTestedReachEveryPath) {
  std::set<std::tuple<SoftmaxPlan::Packing, bool, SoftmaxPlan::Phase, bool>> paths;
  std::set<SoftmaxPlan::Packing> read_twice;
  for (const Dims& shape : slab_shapes()) {
    for (const bool backward : {false, true}) {
      const SoftmaxPlan plan = plan_of(shape, ElementType::bf16, backward, true);
      paths.emplace(plan.packing, backward, plan.phase, plan.parts.value() > 1);
      if (plan.steps_per_member > SoftmaxPlan::slots(plan.packing, backward)) read_twice.insert(plan.packing);
    }
  }
  // Three packings in two directions, each in one block, in a cluster and in two launches.
  EXPECT_EQ(paths.size(), 18U);
  EXPECT_EQ(read_twice.size(), 3U);
}

class DnnSoftmax : public OpTest {
 protected:
  Tensor upload(const Values& values, ElementType type, Index offset) {
    return at_offset(ops::from_values(stream(), values.data, values.extents, type), offset, stream());
  }
  Tensor exact(const Tensor& tensor) const { return ops::from_values(host, values_of(tensor).data, tensor.extents()); }

  /// Each element by itself, as `near` would miss errors in the many small ones.
  static testing::AssertionResult each_near(const Tensor& actual, const Tensor& expected, bool log) {
    const std::vector<double> got = values_of(actual).data;
    const std::vector<double> wanted = values_of(expected).data;
    const double least = log ? 1 : (actual.type() == ElementType::f16 ? 1e-4 : 1e-30);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double allowed = tolerance(actual.type()) * std::max(std::abs(wanted[i]), least);
      if (std::isfinite(wanted[i]) ? std::abs(got[i] - wanted[i]) <= allowed
                                   : got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) {
        continue;
      }
      return testing::AssertionFailure() << "element " << i << " is " << got[i] << ", not " << wanted[i];
    }
    return testing::AssertionSuccess();
  }

  const Stream host = Runtime{{.device = "host"}}.make_stream();
};
INSTANTIATE_TEST_SUITE_P(, DnnSoftmax, testing::Values("host", "cuda"), [](const auto& each) { return each.param; });

TEST_P(DnnSoftmax, AgreesWithTheHostInF64) {
  std::uint32_t seed = 0;
  for (const Dims& shape : slab_shapes()) {
    if (!on_gpu() && shape[1] > 300) continue;  // the host has one path for all
    for (const ElementType type : floating) {
      const dnn::Softmax how{.log = ++seed % 3 == 0};
      const Index offset = seed % 7 == 0 ? 1 : 0;
      SCOPED_TRACE(fmt::format("{}{}, log {}, offset {}", to_string(type), to_string(shape), how.log, offset));
      const Tensor x = upload(random_values(shape, seed, 92, 100), type, offset);
      const Tensor y = dnn::softmax(x, how, stream());
      EXPECT_TRUE(each_near(y, dnn::softmax(exact(x), how, host), how.log));
      const Tensor dy = upload(random_values(shape, seed + 1, 0, 0.25), type, offset);
      const Values dx = values_of(dnn::softmax_backward(exact(y), exact(dy), how, host));
      // Gradients of a long line are subnormal in f16.
      const double slack = type == ElementType::f16 && shape[1] > 4096 && !how.log ? 20 : 4;
      EXPECT_TRUE(near(dnn::softmax_backward(y, dy, how, stream()), dx, slack));
    }
  }
}

TEST_P(DnnSoftmax, ASpecialValueReachesAllOfItsLineAndNoOther) {
  for (const Dims& shape : {Dims{5, 9, 1}, {5, 1001, 1}, {5, 50257, 1}, {5, 40, 8}, {5, 3000, 3}, {5, 15000, 8}}) {
    Values x = random_values(shape, 1);
    const auto at = [&](Index slab, Index i) -> double& {
      return x.data[static_cast<std::size_t>((slab * shape[1] + i) * shape[2])];
    };
    for (Index i = 0; i < shape[1]; ++i) at(0, i) = at(1, i) = -endless;
    at(1, shape[1] - 1) = -1e30;  // all that a mask has left
    at(2, 0) = endless;
    at(3, shape[1] / 2) = std::nan("");
    at(4, 1) = 1e30;
    for (const ElementType type : {ElementType::f32, ElementType::bf16}) {
      SCOPED_TRACE(fmt::format("{}{}", to_string(type), to_string(shape)));
      const Tensor given = upload(x, type, 0);
      for (const bool log : {false, true}) {
        EXPECT_TRUE(each_near(dnn::softmax(given, {.log = log}, stream()),
                              dnn::softmax(exact(given), {.log = log}, host), log));
      }
      const Tensor ends = dnn::softmax(given, {}, stream()).select(2, 0).select(1, shape[1] - 1);
      EXPECT_TRUE(near(ends, {{5}, {std::nan(""), 1, std::nan(""), std::nan(""), 0}}));
    }
  }
}

}  // namespace
}  // namespace tidemark::test
