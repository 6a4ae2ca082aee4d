#include <future>

#include "tidemark/profiler.hpp"

#include "ops/support/fixture.hpp"
#include "support/device_labels.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;

TIDEMARK_OP_SUITE(OpTiming);

CallStats named(const std::vector<CallStats>& calls, std::string_view name) {
  const auto found = std::ranges::find(calls, name, &CallStats::name);
  return found != calls.end() ? *found : CallStats{};
}

CallStats device_time(const Stream& stream, std::string_view op) { return named(ops::stats(stream).device_times, op); }

TEST_P(OpTiming, TheHostTimesEveryCallAndTheDeviceASample) {
  const Tensor x = make(random_values({8}, 1));
  const std::uint64_t before = named(call_stats(), "ops.fill").count;
  const unsigned calls = 1024 + ops::sampling_period;
  for (unsigned call = 0; call < calls; ++call) ops::fill(x, 1, stream());
  stream().synchronize();
  EXPECT_EQ(named(call_stats(), "ops.fill").count - before, calls);
  EXPECT_EQ(device_time(stream(), "fill").count, 12U);  // the powers of two, and the last
}

TEST_P(OpTiming, EveryCallIsTimedOnRequestAndNoneWhenOff) {
  const Tensor x = make(random_values({8}, 1));
  for (const auto timing : {ops::DeviceTiming::every_call, ops::DeviceTiming::off}) {
    ops::configure(runtime(), {.device_timing = timing});
    for (int call = 0; call < 50; ++call) ops::fill(x, 1, stream());
    stream().synchronize();
    EXPECT_EQ(device_time(stream(), "fill").count, 50U);
  }
  EXPECT_GT(device_time(stream(), "fill").total.count(), 0);
  EXPECT_THAT(metrics_text(),
              HasSubstr("tidemark_op_device_seconds_count{" + device_labels(GetParam() + ":0") + ",op=\"fill\"} 50\n"));
}

TEST_P(OpTiming, NeitherAnOpNorAScrapeWaitsForTheDevice) {
  const Tensor x = make(random_values({8}, 1));
  ops::configure(runtime(), {.device_timing = ops::DeviceTiming::every_call});
  ops::fill(x, 1, stream());  // loading a kernel may wait
  stream().synchronize();

  std::promise<void> gate;
  bool opened_in_time = false;
  const auto hold_up = [&, opened = gate.get_future().share()] {
    opened_in_time = opened.wait_for(std::chrono::seconds{20}) == std::future_status::ready;
  };
  runtime().device().enqueue(hold_up, stream().handle());
  for (int call = 0; call < 5; ++call) ops::fill(x, 1, stream());
  EXPECT_THAT(metrics_text(), HasSubstr("op=\"fill\"} 1\n"));
  gate.set_value();
  stream().synchronize();
  EXPECT_TRUE(opened_in_time);
  EXPECT_EQ(device_time(stream(), "fill").count, 6U);
}

TEST_P(OpTiming, ARefusedCallIsAnErrorAndHasNoDeviceTime) {
  const std::uint64_t before = named(call_stats(), "ops.copy").errors;
  EXPECT_THROW(ops::copy(make(random_values({2}, 1)), make(random_values({3}, 1)), stream()), InvalidInput);
  EXPECT_EQ(named(call_stats(), "ops.copy").errors - before, 1U);
  EXPECT_EQ(device_time(stream(), "copy").count, 0U);
}

TEST_P(OpTiming, CopiesAreInTheMetricsUnderTheirOp) {
  ops::dense(make(random_values({2, 3}, 1)).transpose(), stream());
  const std::string labels = '{' + device_labels(GetParam() + ":0") + R"(,op="dense"} )";
  EXPECT_THAT(metrics_text(), HasSubstr("tidemark_op_copies_total" + labels + "1\n"));
  EXPECT_THAT(metrics_text(), HasSubstr("tidemark_op_copied_bytes_total" + labels + "24\n"));
}

TEST_P(OpTiming, TheCallLogHasTheOperands) {
  const TemporaryFolder folder;
  {
    const Profiler profiler{{.call_log = folder.path() / "log"}};
    ops::fill(make(random_values({2, 3}, 1)), 0, stream());
  }
  EXPECT_THAT(read_file(folder.path() / "log"),
              HasSubstr(R"("call":"ops.fill","arguments":{"stream":"compute","tensor":"f32[2, 3]"})"));
}

TEST_P(OpTiming, TheVariableSetsItOrNamesItself) {
  {
    const ScopedVariable variable{"TIDEMARK_DEVICE_TIMING", "often"};
    EXPECT_THAT([&] { ops::settings(runtime()); },
                is_refused("TIDEMARK_DEVICE_TIMING: \"often\" is not off, sampled or every_call"));
  }
  const ScopedVariable variable{"TIDEMARK_DEVICE_TIMING", "every_call"};
  EXPECT_EQ(ops::settings(runtime()).device_timing, ops::DeviceTiming::every_call);
  ops::configure(runtime(), {.tf32 = true});
  EXPECT_EQ(ops::settings(runtime()).device_timing, ops::DeviceTiming::every_call);
}

}  // namespace
}  // namespace tidemark::test
