#include <atomic>
#include <chrono>
#include <latch>
#include <mutex>
#include <thread>

#include "tidemark/label.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/profiler.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;

MemoryReport example_report() {
  return {.device = "fake:0",
          .model = "Model \"X\"\xff",
          .uuid = "GPU-1234",
          .total_bytes = 10'000,
          .free_bytes = 7000,
          .pools = {{.kind = MemoryKind::device,
                     .bytes = {.reserved = 1000, .requested = 400, .padding = 100, .pending = 200, .cached = 300},
                     .peak_requested = 450,
                     .peak_reserved = 1100,
                     .limit = 4000,
                     .largest_hole = 250,
                     .allocations = 9,
                     .frees = 5,
                     .remapped_pages = 2,
                     .ooms = 1,
                     .caches = {{.name = "small", .hits = 6, .misses = 3}}},
                    {.kind = MemoryKind::write_combined,
                     .bytes = {.reserved = 64, .cached = 64},
                     .caches = {{.name = "small", .hits = 1}}}}};
}

/// A series of the example's device, which has `labels` after its name.
std::optional<double> of_device(const std::string& name, const std::string& labels = "") {
  return sample(metrics_text(), "tidemark_" + name + R"({device="fake:0",uuid="GPU-1234")" +
                                    (labels.empty() ? "" : ",") + labels + "}");
}

std::optional<double> of_pool(const std::string& name) { return of_device(name, R"(kind="device")"); }

TEST(Metrics, LeaveWhatIsOffTheDeviceOutOfItsTotals) {
  const auto report = [] {
    MemoryReport made = example_report();
    made.process_bytes = 1500;
    made.pools[0].residency = {.overflowed = 100,
                               .asleep = 300,
                               .offloaded = 50,
                               .overflow_limit = 500,
                               .moved_to_host = 70,
                               .moved_to_device = 20,
                               .stalled = std::chrono::milliseconds{250}};
    return made;
  };
  const MemorySource one{report};
  const MemorySource other{report};
  EXPECT_EQ(of_pool("memory_reserved_bytes"), 2000);
  EXPECT_EQ(of_pool("memory_overflowed_bytes"), 200);
  EXPECT_EQ(of_pool("memory_asleep_bytes"), 600);
  EXPECT_EQ(of_pool("memory_offloaded_bytes"), 100);
  EXPECT_EQ(of_pool("overflow_limit_bytes"), 1000);
  EXPECT_EQ(of_device("overflow_moved_bytes_total", R"(kind="device",direction="download")"), 140);
  EXPECT_EQ(of_device("overflow_moved_bytes_total", R"(kind="device",direction="upload")"), 40);
  EXPECT_EQ(of_pool("overflow_stalled_seconds_total"), 0.5);
  EXPECT_EQ(of_device("device_memory_bytes", R"(state="reserved")"), 1200);
  EXPECT_EQ(of_device("device_memory_bytes", R"(state="other")"), 1800);
  EXPECT_EQ(of_device("device_unattributed_bytes"), 300);
}

TEST(Metrics, ShowEveryFigureOfAPool) {
  const MemorySource source{example_report};
  EXPECT_EQ(of_device("memory_bytes", R"(kind="device",state="requested")"), 400);
  EXPECT_EQ(of_device("memory_bytes", R"(kind="device",state="padding")"), 100);
  EXPECT_EQ(of_device("memory_bytes", R"(kind="device",state="pending")"), 200);
  EXPECT_EQ(of_device("memory_bytes", R"(kind="device",state="cached")"), 300);
  EXPECT_EQ(of_device("memory_bytes", R"(kind="write_combined",state="cached")"), 64);
  EXPECT_EQ(of_pool("memory_reserved_bytes"), 1000);
  EXPECT_EQ(of_pool("memory_peak_requested_bytes"), 450);
  EXPECT_EQ(of_pool("memory_peak_reserved_bytes"), 1100);
  EXPECT_EQ(of_pool("memory_limit_bytes"), 4000);
  EXPECT_EQ(of_pool("memory_largest_hole_bytes"), 250);
  EXPECT_EQ(of_pool("allocations_total"), 9);
  EXPECT_EQ(of_pool("frees_total"), 5);
  EXPECT_EQ(of_pool("remapped_pages_total"), 2);
  EXPECT_EQ(of_pool("ooms_total"), 1);
  EXPECT_EQ(of_device("cache_hits_total", R"(cache="small")"), 7);
  EXPECT_EQ(of_device("cache_misses_total", R"(cache="small")"), 3);
}

TEST(Metrics, NameTheDeviceAndTheBuild) {
  const MemorySource source{example_report};
  EXPECT_EQ(of_device("device_info", R"(model="Model \"X\"\\xff")"), 1);
  EXPECT_THAT(metrics_text(), HasSubstr(std::string{R"(tidemark_build_info{version=")"} + version()));
}

TEST(Metrics, EverySeriesOfAGpuHasItsUuidWhicheverSourceKnowsIt) {
  const MemorySource nameless{[] {
    return MemoryReport{.device = "fake:0",
                        .caches = {{.name = "plans"}},
                        .samples = {{{"tidemark_plans", "Plans."}, {{"size", "small"}}, 3}},
                        .op_times = {{.name = "fft"}}};
  }};
  EXPECT_THAT(metrics_text(), Not(HasSubstr("uuid")));

  const MemorySource source{example_report};
  EXPECT_EQ(of_device("plans", R"(size="small")"), 3);
  EXPECT_EQ(of_device("op_device_seconds_count", R"(op="fft")"), 0);
  EXPECT_THAT(metrics_text(), Not(testing::ContainsRegex(R"(device="fake:0"(\}|,[^u]))")));
}

TEST(Metrics, DeviceTotalsAddUpOrAreLeftOut) {
  MemoryReport report = example_report();
  const MemorySource source{[&] { return report; }};
  const auto states = [] {
    return std::vector{of_device("device_memory_bytes", R"(state="reserved")"),
                       of_device("device_memory_bytes", R"(state="other")"),
                       of_device("device_memory_bytes", R"(state="free")")};
  };
  EXPECT_EQ(of_device("device_capacity_bytes"), 10'000);
  EXPECT_THAT(states(), testing::ElementsAre(1000, 2000, 7000));
  report.free_bytes = 9500;  // read before the pool grew
  EXPECT_THAT(states(), testing::ElementsAre(1000, 0, 9000));
  report.free_bytes.reset();
  EXPECT_THAT(states(), testing::ElementsAre(1000, std::nullopt, std::nullopt));
}

TEST(Metrics, SourcesOnOneDeviceAddUpWhileTheyLive) {
  const MemorySource first{example_report};
  {
    const MemorySource second{example_report};
    EXPECT_EQ(of_pool("allocations_total"), 18);
    EXPECT_EQ(of_pool("memory_largest_hole_bytes"), 250);
    EXPECT_EQ(of_device("device_capacity_bytes"), 10'000);
    EXPECT_EQ(of_device("device_memory_bytes", R"(state="other")"), 1000);
  }
  EXPECT_EQ(of_pool("allocations_total"), 9);
}

TEST(Metrics, NamesThatPrintAlikeMakeOneSeries) {
  MemoryReport report = example_report();
  report.caches = {{.name = "a\nb", .hits = 1}, {.name = R"(a\nb)", .hits = 2}};
  const MemorySource source{[&] { return report; }};
  EXPECT_EQ(of_device("cache_hits_total", R"(cache="a\\nb")"), 3);
}

TEST(Metrics, ALabelHasABoundedNumberOfNamesOverTheLifeOfTheProcess) {
  MemoryReport report = example_report();
  const MemorySource source{[&] { return report; }};
  const auto serve = [&](int first, int last) {
    report.samples.clear();
    for (int i = first; i <= last; ++i) {
      report.samples.push_back({{"tidemark_requests", "Requests."}, {{"request", std::to_string(i)}}, 1});
    }
  };
  serve(1, 250);
  EXPECT_EQ(of_device("requests", R"(request="250")"), 1);
  serve(250, 300);
  std::vector<std::string> said;
  set_diagnostic_handler([&](std::string_view text) { said.emplace_back(text); });
  EXPECT_EQ(of_device("requests", R"(request="250")"), 1);
  EXPECT_EQ(of_device("requests", R"(request="256")"), 1);
  EXPECT_EQ(of_device("requests", R"(request="257")"), std::nullopt);
  EXPECT_EQ(of_device("requests", R"-(request="(too many names)")-"), 44);
  set_diagnostic_handler(nullptr);
  EXPECT_THAT(said, testing::ElementsAre(HasSubstr("256 values of the metric label \"request\"")));
}

TEST(Metrics, ASourceThatThrowsIsReportedAndLeftOut) {
  const MemorySource broken{[]() -> MemoryReport { throw SystemError{"the device is lost"}; }};
  const MemorySource sound{example_report};
  std::string message;
  set_diagnostic_handler([&](std::string_view text) { message = text; });
  EXPECT_EQ(of_pool("allocations_total"), 9);
  set_diagnostic_handler(nullptr);
  EXPECT_THAT(message, HasSubstr("the device is lost"));
}

TEST(Metrics, ANameThatPrometheusWouldRefuseCostsOnlyItsSource) {
  const MemorySource sound{example_report};
  for (const Sample& sample :
       {Sample{{"my plans", "Plans."}}, Sample{{nullptr, "Plans."}}, Sample{{"plans", nullptr}},
        Sample{{"plans", "Plans."}, {{"a-b", "c"}}}, Sample{{"plans", "Plans."}, {{"device", "c"}}},
        Sample{{"plans", "Plans."}, {{"a:b", "c"}}}, Sample{{"plans", "Plans."}, {{"a", "b"}, {"a", "c"}}}}) {
    const MemorySource broken{[&] { return MemoryReport{.device = "own:0", .samples = {sample}}; }};
    std::string message;
    set_diagnostic_handler([&](std::string_view text) { message = text; });
    EXPECT_THAT(metrics_text(), testing::Not(HasSubstr("own:0")));
    EXPECT_EQ(of_pool("allocations_total"), 9);
    set_diagnostic_handler(nullptr);
    EXPECT_THAT(message, HasSubstr("missing from the metrics"));
  }
}

TEST(Metrics, TheHolderOfALockThatAScrapeAwaitsMayUseTheProfiler) {
  std::mutex allocator;
  std::latch scraping{1};
  const MemorySource source{[&] {
    const CallScope scope{Call{"stats"}};
    scraping.count_down();
    const std::scoped_lock lock{allocator};
    return example_report();
  }};

  std::unique_lock lock{allocator};
  std::string text;
  std::jthread scraper{[&] { text = metrics_text(); }};
  scraping.wait();
  {
    const CallScope scope{Call{"under_lock"}};
    const Label label{"under_lock"};
    const MemorySource other{example_report};
  }
  lock.unlock();
  scraper.join();
  EXPECT_EQ(sample(text, R"(tidemark_calls_total{call="under_lock"})"), 1);
}

TEST(Metrics, ASourceIsNeverCalledOnceDestroyed) {
  const std::jthread scraper{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) metrics_text();
  }};
  std::atomic<int> alive = -1;
  for (int i = 0; i < 20; ++i) {
    alive = i;
    std::atomic_flag called;
    const MemorySource source{[&, i] {
      called.test_and_set();
      std::this_thread::yield();
      EXPECT_EQ(alive, i);
      return example_report();
    }};
    while (!called.test()) std::this_thread::yield();
  }
}

TEST(Metrics, ShowEveryFigureOfACall) {
  const Call call{"say \"hi\"\n"};
  for (int i = 0; i < 3; ++i) {
    CallScope scope{call};
    if (i == 0) scope.fail();
  }
  const CallStats stats = stats_of(R"(say "hi"\n)");
  const std::string text = metrics_text();
  const auto of_call = [&](const std::string& name, const std::string& more = "") {
    return sample(text, "tidemark_" + name + R"({call="say \"hi\"\\n")" + more + "}");
  };
  EXPECT_EQ(of_call("calls_total"), 3);
  EXPECT_EQ(of_call("call_errors_total"), 1);
  EXPECT_EQ(of_call("call_duration_seconds_count"), 3);
  EXPECT_THAT(of_call("call_duration_seconds_sum"), Optional(DoubleNear(stats.total.count(), 1e-12)));
  EXPECT_EQ(of_call("call_duration_seconds_bucket", R"(,le="3.2e-08")"), stats.histogram.at(0));
  EXPECT_EQ(of_call("call_duration_seconds_bucket", R"(,le="+Inf")"), 3);
  EXPECT_THAT(of_call("call_duration_max_seconds"), Optional(DoubleNear(stats.maximum.count(), 1e-12)));
  EXPECT_THAT(of_call("call_duration_stddev_seconds"), Optional(DoubleNear(stats.standard_deviation.count(), 1e-12)));
}

TEST(Metrics, ACallThatWasNeverTimedHasNoDurations) {
  in_child([] {
    const Profiler profiler{{.timing = false}};
    CallScope{Call{"untimed"}}.fail();
    EXPECT_EQ(sample(metrics_text(), R"(tidemark_calls_total{call="untimed"})"), 1);
    EXPECT_THAT(metrics_text(), Not(testing::ContainsRegex(R"(duration[a-z_]*\{call="untimed")")));
  });
}

}  // namespace
}  // namespace tidemark::test
