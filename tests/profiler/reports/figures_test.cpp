#include "tidemark/recording/figures.hpp"

#include <limits>

#include <fmt/format.h>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/locality.hpp"
#include "tidemark/recording/owners.hpp"

#include "support.hpp"

namespace tidemark::test {
namespace {

using namespace recording;
using Figures = Scripted;
using Seconds = CallStats::Seconds;

/// The series that the metrics would have for these durations.
void read_histogram(Script& script, const std::string& metric, const Script::Labels& labels, const CallStats& stats) {
  std::uint64_t so_far = 0;
  for (std::size_t i = 0; i < stats.histogram.size(); ++i) {
    Script::Labels with_bound = labels;
    const bool is_last = i == histogram_bounds().size();
    with_bound.emplace_back("le", is_last ? "+Inf" : fmt::format("{:g}", histogram_bounds()[i].count()));
    so_far += stats.histogram[i];
    script.reading(metric + "_bucket", with_bound, static_cast<double>(so_far));
  }
  script.reading(metric + "_sum", labels, stats.total.count());
}

/// From 1 µs to `count` µs.
CallStats even_durations(int count) {
  DurationTally tally;
  for (int i = 1; i <= count; ++i) tally.add(std::chrono::microseconds{i});
  return tally.stats("");
}

TEST_F(Figures, OwnersJoinTheThreadsOfOneLineAndLeaveOutPendingBlocks) {
  const OriginId first = script.origin({.label = "x", .file = "a/b.cpp", .line = 7, .scopes = "step/forward"});
  const OriginId second =
      script.origin({.label = "x", .file = "a/b.cpp", .line = 7, .scopes = "step/forward", .thread = 2});
  script.allocate(heap, 100, first);
  script.allocate(heap, 300, second);
  script.free(script.allocate(heap, 5000, first), true);
  script.allocate(script.heap("cuda:0", MemoryKind::pinned), 900);

  const std::vector<Owner> found = owners(script.model(), heap);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].bytes, 400);
  EXPECT_EQ(found[0].blocks, 2);
  EXPECT_EQ(found[0].origin, second);
  EXPECT_EQ(found[0].site.scopes, "step/forward");
  EXPECT_EQ(short_place(found[0].site), "b.cpp:7");
  EXPECT_EQ(short_place(owners(script.model(), std::nullopt).at(0).site), "unknown line");
}

TEST_F(Figures, GrowthHasGainsAndThenLossesAndNothingElse) {
  allocate(10, "same", 1);
  const std::uint64_t gone = allocate(20, "gone", 2);
  const std::vector<Owner> before = owners(script.model(), heap);
  script.free(gone);
  allocate(5, "new", 3);

  const std::vector<Owner> changes = growth(before, owners(script.model(), heap));
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[0].bytes, 5);
  EXPECT_EQ(changes[1].bytes, -20);
  EXPECT_EQ(changes[1].blocks, -1);
}

TEST_F(Figures, DeepScopesKeepTheirInnermostNames) {
  std::string path = "outermost";
  for (int depth = 0; depth < 2000; ++depth) path += "/in";
  const Site site = site_of(script.model(), script.origin({.scopes = path + "/last"}));
  EXPECT_EQ(site.scopes, "..." + (path + "/last").substr(path.size() + 5 - 1024));
}

TEST_F(Figures, HeapsAreNumberedOnlyIfTheirNamesClash) {
  const HeapId pinned = script.heap("cuda:0", MemoryKind::pinned);
  const HeapId second = script.heap();
  script.allocate(pinned, 8_MiB);
  script.allocate(second, 1_MiB);
  EXPECT_EQ(heap_name(script.model(), pinned), "cuda:0 pinned");
  EXPECT_EQ(heap_name(script.model(), second), "cuda:0 device #2");
  EXPECT_EQ(main_heap(script.model()), second);
}

TEST_F(Figures, ALedgerAddsUpOrIsUnavailable) {
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 100_MiB);
  EXPECT_EQ(device_memory(script.model()).at(0).free, std::nullopt);

  script.reading("tidemark_device_memory_bytes", {{"device", "cuda:0"}, {"state", "other"}}, 30_MiB);
  allocate(4_MiB, "since the reading", 1);
  const DeviceMemory ledger = device_memory(script.model()).at(0);
  EXPECT_EQ(ledger.bytes.reserved, 4_MiB);
  EXPECT_EQ(ledger.others, 30_MiB);
  EXPECT_EQ(ledger.free, 66_MiB);
}

TEST_F(Figures, CallsAreRebuiltFromTheirSeries) {
  const CallStats host = even_durations(1000);
  script.reading("tidemark_calls_total", {{"call", "ops.gemm"}}, 1200);
  script.reading("tidemark_calls_total", {{"call", "untimed"}}, 3);
  read_histogram(script, "tidemark_call_duration_seconds", {{"call", "ops.gemm"}}, host);
  for (const char* device : {"cuda:0", "cuda:1"}) {
    read_histogram(script, "tidemark_op_device_seconds", {{"device", device}, {"op", "gemm"}}, even_durations(9));
  }

  const std::vector<CallFigures> found = calls(script.model());
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[0].host.count, 1200U);
  EXPECT_EQ(found[0].host.histogram, host.histogram);
  EXPECT_NEAR(found[0].host.mean.count(), 500.5e-6, 1e-12);
  const CallStats on_devices = found[0].device.value_or(CallStats{});
  EXPECT_EQ(on_devices.count, 18U);
  EXPECT_NEAR(on_devices.mean.count(), 5e-6, 1e-12);
  EXPECT_EQ(percentile(found[1].host, 0.5), std::nullopt);
}

TEST_F(Figures, PercentilesOfEvenDurationsAreClose) {
  const CallStats call = even_durations(1000);
  for (const double fraction : {0.1, 0.5, 0.99, 1.0}) {
    EXPECT_NEAR(percentile(call, fraction).value_or(Seconds{}).count(), fraction * 1e-3, 2e-6) << fraction;
  }
  EXPECT_EQ(percentile(even_durations(1), 0.5), even_durations(1).total);
}

TEST_F(Figures, AbsurdReadingsCountAsMissing) {
  for (const double value : {std::numeric_limits<double>::quiet_NaN(), -1.0, 1e300}) {
    script.reading("tidemark_ooms_total", {{"device", "cuda:0"}}, value);
    script.reading("tidemark_cache_hits_total", {{"device", "cuda:0"}, {"cache", "c"}}, value);
    script.reading("tidemark_calls_total", {{"call", "f"}}, value);
    script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, value);
    EXPECT_EQ(process_figures(script.model()).ooms, 0U);
    EXPECT_TRUE(caches(script.model()).empty());
    EXPECT_TRUE(calls(script.model()).empty());
    EXPECT_EQ(device_memory(script.model()).at(0).total, std::nullopt);
  }
}

TEST_F(Figures, FaultsAreSummedByLineWithTheWorstFirst) {
  script.locality(script.origin("", "a.cpp", 1), "local", true, 100);
  script.bounce(script.origin("x", "a.cpp", 1), 9, 90);
  for (const std::uint32_t thread : {1U, 2U}) {
    const OriginId origin = script.origin({.file = "a.cpp", .line = 2, .thread = thread});
    script.locality(origin, "pageable", false, 3);
    script.bounce(origin, 1, 50);
  }
  const LocalityChecks worst = locality_checks(script.model()).at(0);
  EXPECT_EQ(worst.site.line, 2U);
  EXPECT_EQ(worst.unusable, 6U);
  EXPECT_EQ(worst.verdicts.size(), 1U);
  EXPECT_EQ(bounce_totals(script.model()).at(0).bytes, 100U);
}

}  // namespace
}  // namespace tidemark::test
