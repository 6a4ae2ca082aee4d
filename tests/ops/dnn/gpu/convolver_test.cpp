// How a GPU chooses a convolution's algorithm, and keeps the choice.

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>

#include "tidemark/ops/reduce.hpp"
#include "tidemark/workspace.hpp"

#include "demo/captured_step.hpp"
#include "ops/dnn/calls.hpp"
#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

class Convolver : public OpTest {
 protected:
  void SetUp() override {
    OpTest::SetUp();
    if (!IsSkipped() && !HasFatalFailure()) configure({});
  }

  /// The ops' own timing is off, so that any event that is read is the tuner's.
  void configure(ops::Settings settings) {
    settings.device_timing = ops::DeviceTiming::off;
    ops::configure(runtime(), settings);
  }

  CacheStats lookups(const std::string& name) {
    const std::vector<CacheStats> caches = ops::stats(runtime()).caches;
    const auto found = std::ranges::find(caches, name, &CacheStats::name);
    return found == caches.end() ? CacheStats{} : *found;
  }

  /// Ones, of extents that no test has had yet. The caches last as long as the process.
  Tensor unseen_image() {
    static Index height = 100;
    return make(filled({2, 8, ++height, 5}, 1));
  }

  /// How many algorithms a convolution of such an image runs, which is one unless it times them.
  std::uint64_t runs_in(const Tensor& x, const Stream& on) {
    const Tensor w = make(filled({4, 8, 3, 3}, 1));
    Tensor y;
    const std::uint64_t runs = calls_in("cudnnBackendExecute", [&] { y = dnn::convolve(x, w, {}, on); });
    EXPECT_TRUE(near(y, filled(y.extents(), 72)));
    return runs;
  }
};
INSTANTIATE_TEST_SUITE_P(, Convolver, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(Convolver, AWarmCallIsOneLookupAndOneLibraryCall) {
  const Tensor x = make(random_values({2, 8, 19, 17}, 1));
  const Tensor w = make(random_values({8, 8, 3, 3}, 2));
  dnn::convolve(x, w, {}, stream());
  const CacheStats algorithms = lookups("dnn_algorithms");
  const std::size_t reserved = runtime().stats().bytes.reserved;
  const std::uint64_t calls = calls_on_this_thread(CallKind::library);

  dnn::convolve(x, w, {}, stream());
  EXPECT_EQ(calls_on_this_thread(CallKind::library), calls + 1);
  EXPECT_EQ(lookups("dnn_algorithms").hits, algorithms.hits + 1);
  EXPECT_EQ(runtime().stats().bytes.reserved, reserved);
}

TEST_P(Convolver, EachSettingHasItsOwnChoice) {
  const Tensor x = unseen_image();
  for (int round = 0; round < 2; ++round) {
    for (const ops::Settings& settings :
         {ops::Settings{}, {.tf32 = true}, {.deterministic = true}, {.scratch_limit = 1_MiB}}) {
      configure(settings);
      runs_in(x, stream());
    }
  }
  EXPECT_EQ(lookups("dnn_algorithms").misses, 4U);
  EXPECT_EQ(lookups("dnn_algorithms").hits, 4U);
}

TEST_P(Convolver, TimesOnceForAllStreams) {
  const Tensor x = unseen_image();
  EXPECT_GT(runs_in(x, stream()), 1U);
  EXPECT_EQ(runs_in(x, stream()), 1U);
  EXPECT_EQ(runs_in(x, runtime().make_stream()), 1U);
}

TEST_P(Convolver, DeterministicTimesNothing) {
  configure({.deterministic = true});
  EXPECT_EQ(runs_in(unseen_image(), stream()), 1U);
}

TEST_P(Convolver, TheDeviceTimeLeavesOutTheChoice) {
  const Tensor x = unseen_image();
  ops::configure(runtime(), {.device_timing = ops::DeviceTiming::every_call});
  const auto start = std::chrono::steady_clock::now();
  EXPECT_GT(runs_in(x, stream()), 1U);
  stream().synchronize();
  const CallStats::Seconds whole = std::chrono::steady_clock::now() - start;

  const std::vector<CallStats> times = ops::stats(runtime()).device_times;
  const auto sample = std::ranges::find(times, "dnn_convolve", &CallStats::name);
  ASSERT_NE(sample, times.end());
  EXPECT_LT(sample->total, whole / 2);  // one run, out of dozens
}

TEST_P(Convolver, ACaptureLeavesTheTimingForLater) {
  const Tensor x = unseen_image();
  const Tensor w = make(filled({4, 8, 3, 3}, 1));
  Tensor y;
  std::uint64_t runs = 0;
  const demo::Graph graph{
      stream(), [&] { runs = calls_in("cudnnBackendExecute", [&] { y = dnn::convolve(x, w, {}, stream()); }); }};
  EXPECT_EQ(runs, 1U);
  EXPECT_GT(runs_in(x, stream()), 1U);
  graph.launch(stream());
  EXPECT_TRUE(near(y, filled(y.extents(), 72)));
}

TEST_P(Convolver, DoesNotWaitForEverForAStreamThatWaitsForTheCaller) {
  // Loading a kernel, or fetching an operand, may wait for the stream too, so those come first.
  const Tensor x = ops::clone(make(filled({64, 8, 40, 40}, 1)), stream());
  const Tensor w = ops::clone(make(filled({8, 1, 3, 3}, 1)), stream());
  dnn::convolve(x, w, {.groups = 8}, stream());

  std::promise<void> release;
  runtime().device().enqueue([released = release.get_future().share()] { released.wait_for(std::chrono::seconds{20}); },
                             stream().handle());
  const Tensor y = dnn::convolve(x.slice(0, 0, 63), w, {.groups = 8}, stream());
  EXPECT_FALSE(runtime().device().is_idle(stream().handle()));
  release.set_value();
  EXPECT_TRUE(near(y, filled({63, 8, 38, 38}, 9)));
}

TEST_P(Convolver, ScratchStaysWithinTheSetting) {
  const Tensor x = make(random_values({32, 64, 28, 28}, 1));
  const Tensor w = make(random_values({64, 64, 3, 3}, 2));
  const auto scratch_within = [&](std::size_t limit) {
    configure({.tf32 = true, .scratch_limit = limit});
    const Tensor y = dnn::convolve(x, w, {.padding = {1}}, stream());
    return runtime().stats().peak_requested - runtime().stats().bytes.requested;
  };
  EXPECT_EQ(scratch_within(0), 0U);
  EXPECT_LE(scratch_within(1_MiB), 1_MiB);
  EXPECT_GT(scratch_within(1_GiB), 1_MiB);
}

TEST_P(Convolver, MakesDoWithTheRoomThatThereIs) {
  configure({.tf32 = true});
  const Tensor w = make(filled({64, 64, 3, 3}, 1));
  const auto expect_result = [&](const Tensor& x) {
    EXPECT_EQ(ops::item<double>(ops::min(dnn::convolve(x, w, {}, stream()), stream())), 576);
  };
  // 32 MiB, which the fastest algorithms transpose.
  const Tensor x = ops::make_tensor(runtime(), ElementType::f32, {32, 64, 64, 64});
  ops::fill(x, 1, stream());
  expect_result(x);

  runtime().set_limit(72_MiB);
  expect_result(x.slice(0, 0, 31));
  EXPECT_EQ(runtime().stats().ooms, 0U);
  expect_result(x);
}

TEST_P(Convolver, MakesDoWithAWorkspaceThatMayNotOverflow) {
  configure({.tf32 = true});
  const Tensor w = make(filled({64, 64, 3, 3}, 1));
  const Tensor x = ops::make_tensor(runtime(), ElementType::f32, {16, 64, 66, 66});
  ops::fill(x, 1, stream());
  // The result takes 16 MiB, and a transposed copy would take as much again.
  const Workspace workspace{runtime(),
                            "tight",
                            {.initial_size = 18_MiB,
                             .learning = WorkspacePolicy::Learning::none,
                             .overflow = WorkspacePolicy::Overflow::fail}};
  const WorkspaceScope cycle = workspace.enter(stream());
  const Tensor y = dnn::convolve(x, w, {}, stream());
  EXPECT_EQ(ops::item<double>(y.select(0, 15).select(0, 63).select(0, 63).select(0, 63)), 576);
}

TEST_P(Convolver, CanBeDeterministicWithoutScratch) {
  const Tensor x = make(filled({4, 16, 8, 8}, 1));
  configure({.deterministic = true, .scratch_limit = 0});
  const Tensor dy = make(filled({4, 16, 6, 6}, 1));
  EXPECT_TRUE(near(dnn::convolve_backward_filter(x, dy, {16, 16, 3, 3}, {}, stream()), filled({16, 16, 3, 3}, 144)));
  EXPECT_TRUE(
      near(dnn::convolve_backward_filter(x, dy, {16, 1, 3, 3}, {.groups = 16}, stream()), filled({16, 1, 3, 3}, 144)));
}

TEST_P(Convolver, NoChoiceHidesANan) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  for (const bool deterministic : {false, true}) {
    configure({.tf32 = true, .deterministic = deterministic});
    for (const ElementType type : floating) {
      for (const Dims& w : {Dims{7, 3, 1, 1}, Dims{7, 32, 1, 1}, Dims{64, 64, 1, 1}, Dims{32, 32, 3, 3}}) {
        const Tensor x = channels_last(make(filled({3, w[1], 7, 9}, nan), type), stream());
        const Tensor y =
            dnn::convolve_bias_activate(x, make(filled(w, 1), type), make(filled({w[0]}, 1), type), {}, {}, stream());
        EXPECT_TRUE(near(y, filled(y.extents(), nan))) << to_string(type) << to_string(w);
      }
    }
  }
}

TEST_P(Convolver, ANanInTheLastPixelSpoilsOnlyTheDepthwiseTapsThatSeeIt) {
  configure({.deterministic = true});
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<double> taps{32, 40, 32, 40, nan, nan, 32, nan, nan};
  Values image = filled({2, 8, 5, 5}, 1);
  for (std::size_t last = 24; last < image.data.size(); last += 25) image.data[last] = nan;
  Values expected{{8, 1, 3, 3}};
  for (int channel = 0; channel < 8; ++channel) expected.data.insert(expected.data.end(), taps.begin(), taps.end());

  for (const ElementType type : {ElementType::f32, ElementType::bf16}) {
    const Tensor dy = make(filled(image.extents, 1), type);
    for (const Tensor& x : {ops::clone(make(image, type), stream()), channels_last(make(image, type), stream())}) {
      const dnn::Convolution depthwise{.padding = {1, 1}, .groups = 8};
      EXPECT_TRUE(near(dnn::convolve_backward_filter(x, dy, expected.extents, depthwise, stream()), expected));
    }
  }
}

TEST_P(Convolver, OnlyTf32RoundsF32) {
  // TF32 rounds this to 1.
  const Tensor x = channels_last(make(filled({8, 64, 16, 16}, 1 + 0x1p-12)), stream());
  const Tensor w = make(filled({64, 64, 1, 1}, 1));
  EXPECT_EQ(values_of(dnn::convolve(x, w, {}, stream())).data[0], 64 + 0x1p-6);
  configure({.tf32 = true, .deterministic = true});
  EXPECT_EQ(values_of(dnn::convolve(x, w, {}, stream())).data[0], 64);
}

TEST_P(Convolver, ADepthwiseLayerIsOneKernelUnlessItsActivationIsSmooth) {
  configure({.deterministic = true});
  const Tensor x = ops::clone(make(random_values({2, 8, 9, 9}, 1)), stream());
  const Tensor w = make(random_values({8, 1, 3, 3}, 2));
  const Tensor bias = make(random_values({8}, 3));
  const auto launches = [&](dnn::Function function) {
    dnn::convolve_bias_activate(x, w, bias, {.groups = 8}, {function}, stream());
    const std::uint64_t before = calls_on_this_thread(CallKind::library);
    dnn::convolve_bias_activate(x, w, bias, {.groups = 8}, {function}, stream());
    return calls_on_this_thread(CallKind::library) - before;
  };
  EXPECT_EQ(launches(dnn::Function::identity), 1U);
  EXPECT_EQ(launches(dnn::Function::relu), 1U);
  EXPECT_EQ(launches(dnn::Function::clipped_relu), 1U);
  EXPECT_EQ(launches(dnn::Function::swish), 2U);
}

}  // namespace
}  // namespace tidemark::test
