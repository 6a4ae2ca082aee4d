// Every algorithm that timing could choose, against the host back end, on random problems.
// --gtest_random_seed gives other problems.

#include "backends/cuda/convolution/algorithms.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <set>
#include <string>

#include <fmt/format.h>

#include "tidemark/cuda.hpp"
#include "tidemark/ops/dnn.hpp"

#include "backends/interface/lazy_provider.hpp"
#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

namespace dnn = ops::dnn;
using namespace ops::convolution;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// Enough of a queue for a copier.
class BareQueue final : public ops::Queue {
 public:
  explicit BareQueue(const Stream& stream) : stream_{stream} {}

  Device& device() const override { return RuntimeRef{stream_}.device(); }
  StreamHandle handle() const override { return stream_.handle(); }
  const ops::Settings& settings() const override { std::abort(); }
  void* scratch(std::size_t /*bytes*/) override { std::abort(); }
  Access<std::byte> keep(std::size_t /*bytes*/, Label /*label*/) override { std::abort(); }
  void* shared_scratch(std::size_t /*bytes*/) override { std::abort(); }
  bool is_captured() const override { return false; }
  std::size_t room() override { std::abort(); }
  void restart_timing() override { std::abort(); }
  void count_lookup(std::string_view /*cache*/, bool /*hit*/) override {}
  void count_copy(std::size_t /*bytes*/) override {}

 private:
  const Stream& stream_;
};

/// Device memory that is aligned no better than a provider is promised, between two margins. It starts as NaNs, so
/// that a result shows what was read from a margin, and what was left unwritten.
class Guarded {
 public:
  Guarded(std::size_t bytes, std::size_t alignment, Runtime& runtime, const Stream& stream)
      : stream_{stream},
        bytes_{bytes},
        margin_{1024 + alignment},
        block_{runtime.allocate(bytes + 2 * margin_, stream)} {
    runtime.device().fill(block_.data(), std::byte{0xff}, bytes + 2 * margin_, stream.handle());
  }

  void* data() const { return static_cast<std::byte*>(block_.data()) + margin_; }

  bool margins_are_kept() const {
    std::vector<std::byte> margins(2 * margin_);
    Device& device = RuntimeRef{stream_}.device();
    device.copy(margins.data(), block_.data(), margin_, stream_.handle());
    device.copy(margins.data() + margin_, static_cast<std::byte*>(data()) + bytes_, margin_, stream_.handle());
    stream_.synchronize();
    return std::ranges::count(margins, std::byte{0xff}) == std::ssize(margins);
  }

 private:
  const Stream& stream_;
  std::size_t bytes_;
  std::size_t margin_;
  Allocation block_;
};

class RandomProblems {
 public:
  explicit RandomProblems(std::uint32_t seed)
      : random_{seed + 16 * static_cast<std::uint32_t>(GTEST_FLAG_GET(random_seed))} {}

  Index between(Index least, Index most) { return std::uniform_int_distribution<Index>{least, most}(random_); }
  Index one_of(std::initializer_list<Index> values) { return values.begin()[between(0, std::ssize(values) - 1)]; }

  Problem depthwise(Index size, Index stride) {
    const Index channels = one_of({2, 6, 18, 40, 66});
    return complete(
        {between(1, 3), channels}, {channels, 1, size, size},
        {{between(0, size - 1), between(0, size - 1)}, {stride, stride}, {1, 1}, channels, between(0, 1) == 1}, 14);
  }

  Problem without_overlap() {
    const Index channels = one_of({3, 8, 24});
    Dims w{one_of({1, 7, 16}), channels};
    dnn::Convolution how;
    const bool is_pointwise = between(0, 1) == 1;
    for (Index axis = one_of({2, 2, 2, 3}); axis > 0; --axis) {
      w.push_back(is_pointwise ? 1 : between(1, 2));
      how.padding.push_back(0);
      how.stride.push_back(is_pointwise ? 1 : w.back() + between(0, 1));
      how.dilation.push_back(1);
    }
    return complete({one_of({1, 3, 8}), channels}, w, how, w.size() == 4 ? 12 : 4);
  }

  Problem first_layer() {
    const Index channels = between(1, 4);
    return complete({between(1, 3), channels}, {one_of({5, 16}), channels, between(2, 7), between(2, 7)},
                    {{between(0, 3), between(0, 3)}, {between(1, 3), between(1, 3)}, {1, 1}}, 20);
  }

  Problem with_skipped_pixels() {
    const Index groups = between(1, 2);
    const Index most_padding = one_of({0, 2});
    return complete({between(1, 3), 8 * groups}, {8 * groups, 8, between(1, 2), between(1, 2)},
                    {{between(0, most_padding), between(0, most_padding)},
                     {between(1, 3), between(2, 3)},
                     {between(1, 2), between(1, 2)},
                     groups,
                     between(0, 1) == 1},
                    9);
  }

  Problem any() {
    dnn::Convolution how{.groups = one_of({1, 1, 2, 4}), .flipped = between(0, 1) == 1};
    Dims w{one_of({1, 5, 8}) * how.groups, one_of({1, 3, 8, 16})};
    for (Index axis = one_of({2, 2, 2, 3}); axis > 0; --axis) {
      w.push_back(one_of({1, 2, 3, 3}));
      how.padding.push_back(between(0, 2));
      how.stride.push_back(one_of({1, 1, 2, 3}));
      how.dilation.push_back(one_of({1, 1, 2}));
    }
    return complete({between(1, 3), w[1] * how.groups}, w, how, w.size() == 4 ? 9 : 2);
  }

 private:
  /// Adds x's spatial extents, which exceed the least that the window needs by up to `slack`.
  Problem complete(Dims x, const Dims& w, const dnn::Convolution& how, Index slack) {
    Dims y{x[0], w[0]};
    for (std::size_t axis = 0; axis < how.padding.size(); ++axis) {
      const Index reach = (w[axis + 2] - 1) * how.dilation[axis] + 1 - 2 * how.padding[axis];
      x.push_back(std::max<Index>(reach, 1) + between(0, slack));
      y.push_back((x.back() - reach) / how.stride[axis] + 1);
    }
    return {.x = x, .w = w, .y = y, .how = how, .scratch_limit = 64_MiB};
  }

  std::mt19937 random_;
};

class ConvolutionAlgorithms : public OpTest {
 protected:
  void SetUp() override {
    OpTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    static const Libraries shared = Libraries::create();
    libraries_ = shared;
    ASSERT_EQ(cudnnSetStream(libraries_.cudnn, native(stream())), CUDNN_STATUS_SUCCESS);
    copier_ = ops::make_copier(queue_.emplace(stream()));
  }

  /// In each direction and order, and with an epilogue.
  void check_every_form(Problem problem, RandomProblems& random) {
    problem.type = floating.at(static_cast<std::size_t>(1 + problems_++ % 3));
    problem.tf32 = problem.type == ElementType::f32 && random.between(0, 1) == 1;
    const std::array clamps{Clamp{}, Clamp{.low = 0}, Clamp{.low = 0}, Clamp{0, 0.75}};
    for (const dnn::Channels channels : {dnn::Channels::first, dnn::Channels::last}) {
      problem.channels = channels;
      problem.epilogue.reset();
      for (const Direction direction : {Direction::backward_filter, Direction::backward_data, Direction::forward}) {
        problem.direction = direction;
        check(problem);
      }
      problem.epilogue = clamps.at(static_cast<std::size_t>(random.between(0, 3)));
      check(problem);
    }
  }

  void check(const Problem& problem) {
    SCOPED_TRACE(fmt::format(
        "direction {}, {}{}, channels {}, x {}, w {}, padding {}, stride {}, dilation {}, flipped {}, epilogue {}",
        static_cast<int>(problem.direction), to_string(problem.type), problem.tf32 ? " as TF32" : "",
        problem.channels_last() ? "last" : "first", to_string(problem.x), to_string(problem.w),
        to_string(problem.how.padding), to_string(problem.how.stride), to_string(problem.how.dilation),
        problem.how.flipped, problem.epilogue.has_value()));
    const Inputs inputs = random_inputs(problem);
    Values expected = reference(problem, inputs);
    double largest = 0;
    for (const double value : expected.data) largest = std::max(largest, std::abs(value));
    // The error is a share of the sums, however little of them a clamp leaves.
    const double allowed = 3 * largest * tolerance(problem.tf32 ? ElementType::f16 : problem.type);
    std::ranges::transform(expected.data, expected.data.begin(), problem.epilogue.value_or(Clamp{}));

    const Guarded x = upload(inputs.x, problem.type, problem.layout(problem.x));
    const Guarded w = upload(inputs.w, problem.type, problem.layout(problem.w));
    const Guarded y = upload(inputs.y, problem.type, problem.layout(problem.y));
    const Guarded bias = upload(inputs.bias, problem.type, inputs.bias.layout());
    const Algorithms algorithms = algorithms_for(problem, libraries_, 8);
    EXPECT_FALSE(algorithms.empty());
    std::set<std::string> names;
    for (const Algorithm& algorithm : algorithms) {
      EXPECT_TRUE(names.insert(algorithm.name).second) << algorithm.name;
      const Guarded result{problem.bytes(expected.extents), ops::widest_access, runtime(), stream()};
      const Guarded scratch{algorithm.scratch_bytes, 256, runtime(), stream()};
      Operands operands{x.data(),       w.data(),         y.data(),     problem.epilogue ? bias.data() : nullptr,
                        scratch.data(), native(stream()), copier_.get()};
      operands.*std::array{&Operands::y, &Operands::x, &Operands::w}.at(static_cast<std::size_t>(problem.direction)) =
          result.data();
      EXPECT_NO_THROW(algorithm.run(operands)) << algorithm.name;
      const Values actual =
          values_of(ops::clone(Tensor::wrap(result.data(), problem.type, problem.layout(expected.extents)), stream()));
      const auto [got, wanted] = std::ranges::mismatch(actual.data, expected.data, [&](double a, double b) {
        return std::isnan(b) ? std::isnan(a) || (algorithm.may_hide_nan && a == 0) : std::abs(a - b) <= allowed;
      });
      EXPECT_TRUE(got == actual.data.end()) << algorithm.name << " gives " << *got << " for " << *wanted;
      EXPECT_TRUE(result.margins_are_kept() && scratch.margins_are_kept()) << algorithm.name;
    }
    names_.merge(names);
  }

  void expect_to_have_run(std::initializer_list<const char*> kinds) const {
    for (const char* const kind : kinds) EXPECT_THAT(names_, testing::Contains(testing::HasSubstr(kind)));
  }

  std::set<std::string> names_of_products(const Problem& problem) const {
    std::set<std::string> names;
    for (const Algorithm& each : gemm_algorithms(problem, libraries_, 8)) names.insert(each.name);
    return names;
  }

 private:
  struct Inputs {
    Tensor x, w, y, bias;
  };

  /// As f64 on the host, and exact in the problem's type. The last bias is a NaN, which no activation may hide.
  Inputs random_inputs(const Problem& problem) {
    const auto exact = [&](const Values& values) {
      return ops::cast(ops::from_values(host_, values.data, values.extents, problem.type), ElementType::f64, host_);
    };
    Values bias = random_values({problem.w[0]}, 4);
    if (bias.data.size() > 1) bias.data.back() = not_a_number;
    return {exact(random_values(problem.x, 1)), exact(random_values(problem.w, 2)), exact(random_values(problem.y, 3)),
            exact(bias)};
  }

  Values reference(const Problem& problem, const Inputs& in) {
    if (problem.direction == Direction::backward_data)
      return values_of(dnn::convolve_backward_data(in.y, in.w, problem.x, problem.how, host_));
    if (problem.direction == Direction::backward_filter)
      return values_of(dnn::convolve_backward_filter(in.x, in.y, problem.w, problem.how, host_));
    if (!problem.epilogue) return values_of(dnn::convolve(in.x, in.w, problem.how, host_));
    return values_of(dnn::convolve_bias_activate(in.x, in.w, in.bias, problem.how, {dnn::Function::identity}, host_));
  }

  Guarded upload(const Tensor& tensor, ElementType type, const ops::Layout& layout) {
    Guarded memory{static_cast<std::size_t>(layout.size()) * element_size(type), ops::widest_access, runtime(),
                   stream()};
    ops::copy(ops::from_values(stream(), values_of(tensor).data, layout.extents, type),
              Tensor::wrap(memory.data(), type, layout), stream());
    return memory;
  }

  Libraries libraries_;
  std::optional<BareQueue> queue_;
  std::unique_ptr<ops::Copier> copier_;
  Stream host_ = Runtime{{.device = "host"}}.make_stream();
  std::set<std::string> names_;
  int problems_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, ConvolutionAlgorithms, testing::Values("cuda"), [](const auto& each) { return each.param; });

class DepthwiseAlgorithms : public ConvolutionAlgorithms {
 protected:
  /// Twice in each type.
  void check_size(Index size) {
    RandomProblems random{static_cast<std::uint32_t>(size)};
    for (const Index stride : {1, 2}) {
      for (int round = 0; round < 6; ++round) check_every_form(random.depthwise(size, stride), random);
    }
    expect_to_have_run({"depthwise"});
  }
};
INSTANTIATE_TEST_SUITE_P(, DepthwiseAlgorithms, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(DepthwiseAlgorithms, AgreeWithTheHostForThreeByThree) { check_size(3); }
TEST_P(DepthwiseAlgorithms, AgreeWithTheHostForFiveByFive) { check_size(5); }
TEST_P(DepthwiseAlgorithms, AgreeWithTheHostForSevenBySeven) { check_size(7); }

TEST_P(ConvolutionAlgorithms, AgreeWithTheHostWhereWindowsDoNotOverlap) {
  RandomProblems random{1};
  for (int round = 0; round < 12; ++round) check_every_form(random.without_overlap(), random);
  expect_to_have_run({"cuBLASLt", "batch of 8", "cuDNN", "transposed", "then the epilogue"});
}

// Otherwise a product that hides NaN could be taken for one that has passed the trial.
TEST_P(ConvolutionAlgorithms, ProductsRankedForOtherScratchHaveOtherNames) {
  Problem problem{.type = ElementType::f16,
                  .channels = dnn::Channels::last,
                  .x = {8, 64, 16, 16},
                  .w = {64, 64, 1, 1},
                  .y = {8, 64, 16, 16},
                  .how = {{0, 0}, {1, 1}, {1, 1}},
                  .scratch_limit = 64_MiB};
  const std::set<std::string> roomy = names_of_products(problem);
  EXPECT_FALSE(roomy.empty());
  problem.scratch_limit = 128_MiB;
  EXPECT_EQ(names_of_products(problem), roomy);
  problem.scratch_limit = 0;
  for (const std::string& name : names_of_products(problem)) EXPECT_FALSE(roomy.contains(name)) << name;
}

TEST_P(ConvolutionAlgorithms, AgreeWithTheHostInFirstLayers) {
  RandomProblems random{4};
  for (int round = 0; round < 9; ++round) check_every_form(random.first_layer(), random);
  expect_to_have_run({"im2col", "cuDNN"});
}

TEST_P(ConvolutionAlgorithms, AgreeWithTheHostWhereStridesSkipPixels) {
  RandomProblems random{6};
  for (int round = 0; round < 15; ++round) check_every_form(random.with_skipped_pixels(), random);
  expect_to_have_run({"cuDNN"});
}

TEST_P(ConvolutionAlgorithms, AgreeWithTheHostWhereStridesDivideThePaddedImage) {
  for (const Index size : {1, 2, 3}) {
    for (const Dims& padding : {Dims{0, 0}, Dims{1, 1}, Dims{1, 2}}) {
      for (const Dims& stride : {Dims{2, 2}, Dims{2, 3}}) {
        for (const Index groups : {1, 2}) {
          const auto places = [&](std::size_t axis) { return (4 * stride[axis] - size) / stride[axis] + 1; };
          check({.direction = Direction::backward_data,
                 .type = ElementType::f16,
                 .channels = dnn::Channels::last,
                 .x = {3, 16, 4 * stride[0] - 2 * padding[0], 4 * stride[1] - 2 * padding[1]},
                 .w = {16, 16 / groups, size, size},
                 .y = {3, 16, places(0), places(1)},
                 .how = {padding, stride, {1, 1}, groups},
                 .scratch_limit = 64_MiB});
        }
      }
    }
  }
}

TEST_P(ConvolutionAlgorithms, AgreeWithTheHostWithGroupsAndDilations) {
  RandomProblems random{2};
  for (int round = 0; round < 15; ++round) check_every_form(random.any(), random);
  expect_to_have_run({"cuDNN", "transposed", "then the epilogue"});
}

}  // namespace
}  // namespace tidemark::test
