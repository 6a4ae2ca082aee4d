#include "compute/caches.hpp"
#include "compute/calls.hpp"
#include "compute/copies.hpp"
#include "compute/devices.hpp"
#include "compute/history_info.hpp"
#include "compute/locality.hpp"
#include "compute/owners.hpp"
#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

using enum recording::Activity::Kind;

class ViewerFigures : public WithScript {
 protected:
  void read_cache(double hits, double misses) {
    const test::Script::Labels labels{{"cache", "device_small"}, {"device", "cuda:0"}};
    script.reading("tidemark_cache_hits_total", labels, hits);
    script.reading("tidemark_cache_misses_total", labels, misses);
    script.wait(1s);
  }
};

TEST_F(ViewerFigures, PageableCopiesAreNotCountedAsPointers) {
  script.locality(at_line("load", 1), recording::pageable_copy, false, 320);
  script.locality(at_line("step", 2), recording::repeated_pageable_copy, false, 7);
  script.locality(at_line("step", 2), "freed", false, 2);
  const Locality locality = locality_in(script.model());
  EXPECT_EQ(locality.checked, 2);
  EXPECT_EQ(locality.unusable, 2);
  ASSERT_EQ(locality.pageable.size(), 2);
  EXPECT_EQ(locality.pageable.front().repeated, 7);
}

TEST_F(ViewerFigures, GrowthIsBetweenTwoMoments) {
  allocate(4_MiB, "steady", 1);
  const std::uint64_t early = allocate(2_MiB, "early", 2);
  allocate(1_MiB, "leak", 3);
  const Time mark = script.now();
  script.free(early);
  allocate(1_MiB, "leak", 3);

  const Growth growth = growth_since(baseline_at(*script.history(), mark, heap), script.model(), heap);
  ASSERT_EQ(growth.rows.size(), 2);
  EXPECT_EQ(growth.rows[0].site.label, "leak");
  EXPECT_EQ(growth.rows[0].bytes, 1_MiB);
  EXPECT_EQ(growth.rows[0].held, 2_MiB);
  EXPECT_EQ(growth.rows[1].blocks, -1);
  EXPECT_EQ(growth.bytes, -(1 << 20));
}

TEST_F(ViewerFigures, AStackKeepsThePeakAndTheLabelsColours) {
  allocate(2_MiB, "weights", 1);
  script.wait(1s);
  script.free(allocate(6_MiB, "spike", 2));
  script.wait(1s);
  script.end();

  const auto history = script.history();
  const HistoryInfo whole = history_info(*history, 0, {});
  EXPECT_EQ(whole.heap_name, "cuda:0 device");
  const StackedCurve stack = memory_stack(*history, heap, whole.extent, 5, StackBy::label, whole.labels);
  ASSERT_EQ(stack.layers.size(), 2);
  EXPECT_EQ(std::ranges::max(stack.layers.back().top), 8_MiB);
  for (const Portion& portion : stack.at(whole.extent.end)) {
    EXPECT_EQ(portion.role, whole.labels.of(portion.name));
    EXPECT_EQ(portion.bytes, portion.name == "weights" ? 2_MiB : 0);
  }
}

TEST_F(ViewerFigures, LanesNestScopesAndOutlastTheZoom) {
  script.activity(upload, "demand", 1ms, 4_MiB);
  script.wait(1s);
  script.activity(scope, "forward", 200ms);
  script.add(recording::Activity{.kind = scope, .name = script.text("step"), .duration = 500ms});

  const auto lanes = activity_lanes(*script.history(), script.model(), {500ms, script.now()}, 100);
  ASSERT_EQ(lanes.size(), 2);
  ASSERT_EQ(lanes[0].marks.size(), 2);
  EXPECT_EQ(lanes[0].marks[1].name, "forward");
  EXPECT_EQ(lanes[0].marks[1].row, 1);
  EXPECT_EQ(lanes[1].name, "Uploads");
  EXPECT_EQ(lanes[1].count, 0);
}

TEST_F(ViewerFigures, RatesAreOfTheLastSecond) {
  for (int block = 0; block < 50; ++block) allocate(1_KiB, "early", 1);
  script.wait(5s);
  script.activity(upload, "demand", 1ms, 3_MiB);
  for (int block = 0; block < 7; ++block) allocate(1_KiB, "late", 2);

  const Rates rates = rates_before(*script.history(), script.model(), script.now());
  EXPECT_DOUBLE_EQ(rates.allocations, 7);
  EXPECT_DOUBLE_EQ(rates.uploaded, 3_MiB);
  EXPECT_EQ(rates.downloaded, 0);
}

TEST_F(ViewerFigures, ADevicesTotalIsKnownBeforeItsFirstReading) {
  allocate(2_MiB, "weights", 1);
  const HeapModel early{script.model()};
  EXPECT_TRUE(device_breakdowns(early, early).at(0).parts.empty());

  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 10_MiB);
  const DeviceBreakdown account = device_breakdowns(early, script.model()).at(0);
  EXPECT_EQ(account.total, 10_MiB);
  EXPECT_EQ(account.parts.at(1).name, "free or held by others");
  EXPECT_EQ(account.parts.at(1).bytes, 8_MiB);
}

TEST_F(ViewerFigures, AHitRateIsOfTheRequestsSinceTheReadingBefore) {
  read_cache(0, 10);
  read_cache(0, 10);
  read_cache(30, 20);
  script.end();
  const auto history = script.history();
  const HitRateCurve curve = hit_rate_curves(*history, script.model(), history->extent()).at(0);
  EXPECT_EQ(curve.shares, (std::vector{0.0, 0.75}));
  EXPECT_EQ(curve.overall, (std::vector{0.0, 0.6}));
}

TEST_F(ViewerFigures, AWorkspaceHasARowForEachSide) {
  const auto on = [](const char* side) {
    return test::Script::Labels{{"device", "cuda:0"}, {"side", side}, {"workspace", "step"}};
  };
  script.reading("tidemark_workspace_size_bytes", on("device"), 8_MiB);
  script.reading("tidemark_workspace_used_bytes", on("host"), 512);
  script.reading("tidemark_workspace_cycles_total", {{"device", "cuda:0"}, {"workspace", "step"}}, 3);
  const auto workspaces = cache_counts(script.model()).workspaces;
  ASSERT_EQ(workspaces.size(), 2);
  EXPECT_EQ(workspaces[0].size, 8_MiB);
  EXPECT_EQ(workspaces[1].size, std::nullopt);
  EXPECT_EQ(workspaces[1].cycles, 3);
}

TEST_F(ViewerFigures, CopiesAddUpByLineToAnyMoment) {
  script.activity(upload, "demand", 2ms, 1_MiB, at_line("x", 1));
  script.activity(download, "demand", 1ms, 2_MiB, at_line("y", 2));
  const Time middle = script.now();
  script.activity(op, "matmul", 1ms, 9_MiB, at_line("x", 1));
  script.activity(upload, "demand", 3ms, 4_MiB, at_line("x", 1));

  const CopyLog log = copy_log_of(*script.history(), 0);
  EXPECT_EQ(copies_until(log, middle).at(0).site.label, "y");
  const CopyRow most = copies_until(log, script.now()).at(0);
  EXPECT_EQ(most.site.place, "train.cpp:1");
  EXPECT_EQ(most.total.bytes, 5_MiB);
  EXPECT_DOUBLE_EQ(most.total.seconds, 0.005);
}

TEST_F(ViewerFigures, AnOpsDeviceTotalCoversTheCallsThatWereNotSampled) {
  script.reading("tidemark_calls_total", {{"call", "ops.gemm"}}, 100);
  script.reading("tidemark_op_device_seconds_bucket", {{"op", "gemm"}, {"le", "0.004194304"}}, 2);
  script.reading("tidemark_op_device_seconds_sum", {{"op", "gemm"}}, 0.006);
  const Timing on_device = call_rows(script.model(), {}).at(0).device.value_or(Timing{});
  EXPECT_DOUBLE_EQ(on_device.mean, 0.003);
  EXPECT_DOUBLE_EQ(on_device.total, 0.3);
}

TEST_F(ViewerFigures, CallsSortAndAreUntimedWithoutAHistogram) {
  script.reading("tidemark_calls_total", {{"call", "allocate"}}, 5);
  script.reading("tidemark_calls_total", {{"call", "free"}}, 9);
  EXPECT_EQ(call_rows(script.model(), {CallRow::by_count, true}).at(0).name, "free");
  const CallRow first = call_rows(script.model(), {CallRow::by_name, false}).at(0);
  EXPECT_EQ(first.name, "allocate");
  EXPECT_FALSE(first.host.has_value());
}

}  // namespace
}  // namespace tidemark::viewer
