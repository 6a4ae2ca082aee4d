#include <thread>
#include <vector>

#include "tidemark/scope.hpp"

#include "profiler/inject/support.hpp"

namespace tidemark::test {
namespace {

using namespace inject;

constexpr Address base = 0x7000'0000'0000;
constexpr Place on_gpu{0, MemoryKind::device};

TEST_F(DriverTrackerTest, EventsAndMetricsAgreeWheneverTheRecordingStarts) {
  gauges->pools[0] = 32_MiB;
  call(Allocation{MemoryKind::device, base, 1000, 24});
  call(PoolAllocation{base + 1_GiB, 5000});
  EXPECT_EQ(reserved(), 1024 + 32_MiB);
  start_recording();
  call(ArrayCreation{7, 300});
  call(HandleCreation{8, 2_MiB, on_gpu});
  call(PoolAllocation{base + 2_GiB, 7000});
  call(Release{base + 1_GiB});

  const Ledger expected{1024 + 300 + 34_MiB, 1000 + 300 + 2_MiB + 7000, 24, 0, 32_MiB - 7000};
  EXPECT_EQ(figure("library_bytes", "libone"), expected.reserved);
  EXPECT_EQ(figure("memory_bytes", "cached"), expected.cached);
  const recording::HeapFigures heap = recorded()->heaps().front();
  EXPECT_EQ(heap.bytes, expected);
  EXPECT_EQ(heap.peak_reserved, expected.reserved);
  EXPECT_EQ(heap.allocations, 5);
  EXPECT_EQ(heap.unmatched, 0);
}

TEST_F(DriverTrackerTest, TheCategoriesSumToTheDriversFigure) {
  gauges->gpu = {.total_bytes = 1_GiB, .free_bytes = 524_MiB, .process_bytes = 400_MiB};
  start_recording();
  call(Allocation{MemoryKind::device, base, 100_MiB});
  call(Allocation{MemoryKind::pinned, base + 1_GiB, 7_MiB});
  EXPECT_EQ(figure("device_unattributed_bytes"), 300_MiB);

  const recording::DeviceMemory device = recording::device_memory(*recorded()).front();
  EXPECT_EQ(device.bytes.reserved, 100_MiB);
  EXPECT_EQ(device.unattributed, 300_MiB);
  EXPECT_EQ(device.others, 100_MiB);
  EXPECT_EQ(device.free, 524_MiB);
}

TEST_F(DriverTrackerTest, ALibrarysBytesDoNotWaitForAReading) {
  start_recording();
  call(Allocation{MemoryKind::device, base, 1000});
  recording::HeapModel model{*recorded()};
  model.apply({model.time(), recording::Freed{recording::HeapId{1}, base}});
  model.apply({model.time(), recording::Mapped{recording::HeapId{1}, base, 1000, false}});
  const recording::LibraryFigures library = recording::libraries(model).at(0);
  EXPECT_EQ(std::tie(library.library, library.reserved, library.peak), std::tuple("libone", 0, 1000));
}

TEST_F(DriverTrackerTest, AHandleCountsOnceUntilItsLastReferenceAndMappingHaveGone) {
  call(HandleCreation{5, 2_MiB, on_gpu});
  call(Mapping{base, 2_MiB, 5});
  call(Mapping{base + 2_MiB, 2_MiB, 5});
  call(HandleRelease{5});
  EXPECT_EQ(reserved(), 2_MiB);

  call(HandleRetention{5, base + 3_MiB});
  call(HandleRetention{5, base});
  call(Unmapping{base, 4_MiB});
  call(HandleRelease{5});
  EXPECT_EQ(reserved(), 2_MiB);
  call(HandleRelease{5});
  EXPECT_EQ(reserved(), 0);

  call(Mapping{base, 2_MiB, 6});  // imported
  EXPECT_EQ(figure("allocations_total"), 1);
}

TEST_F(DriverTrackerTest, AFreeThatIsHeardOfLateLeavesTheNextOwnerAlone) {
  call(Allocation{MemoryKind::device, base, 4096});
  call(HandleCreation{5, 2_MiB, on_gpu});
  const Caller slow = caller();
  call(Allocation{MemoryKind::device, base, 100});
  call(HandleCreation{5, 4_MiB, on_gpu});
  tracker.record(Release{base}, slow);
  tracker.record(HandleRelease{5}, slow);
  EXPECT_EQ(reserved(), 100 + 4_MiB);
  EXPECT_EQ(figure("frees_total"), 2);
}

TEST_F(DriverTrackerTest, AContextTakesItsOwnMemoryWithItUnlessTheProcessIsExiting) {
  gauges->pools[0] = 0;
  Caller other = caller();
  other.context = 2;
  call(Allocation{MemoryKind::device, base, 1});
  call(Allocation{MemoryKind::pinned, base + 1_MiB, 2});
  call(ArrayCreation{7, 4});
  call(HandleCreation{8, 8, on_gpu});
  call(PoolAllocation{base + 2_MiB, 16});
  tracker.record(Allocation{MemoryKind::device, base + 3_MiB, 32}, other);
  tracker.context_destroyed(1);
  EXPECT_EQ(reserved(), 8 + 16 + 32);

  tracker.close();
  gauges->pools.clear();  // so that a reading would throw
  tracker.context_destroyed(2);
  call(HandleRelease{8});
  EXPECT_EQ(reserved(), 16 + 32);
}

TEST_F(DriverTrackerTest, AResetAtTheEndHidesNoBlockFromTheRecording) {
  start_recording();
  call(Allocation{MemoryKind::device, base, 1});
  tracker.context_destroyed(1);
  call(Allocation{MemoryKind::device, base, 2});
  tracker.context_destroyed(1);
  tracker.close();
  EXPECT_EQ(reserved(), 0);
  const auto model = recorded();
  const recording::HeapFigures& heap = model->heaps().front();
  EXPECT_EQ(std::tuple(heap.bytes.requested, heap.frees, heap.unmatched), std::tuple(2, 1, 0));
}

TEST_F(DriverTrackerTest, OnceStoppedTheyHaveNoFigureOfThePresent) {
  call(Allocation{MemoryKind::device, base, 7});
  tracker.stop();
  EXPECT_EQ(reserved(), std::nullopt);
  EXPECT_EQ(figure("library_bytes"), std::nullopt);
  EXPECT_EQ(figure("library_peak_bytes"), 7);
  EXPECT_EQ(figure("ledger_stopped"), 1);
}

TEST(FreeListResource, HandsOutAFreedNodeAgainAndLeavesTheProgramsDefaultResourceAlone) {
  std::pmr::memory_resource* const usual = std::pmr::set_default_resource(std::pmr::null_memory_resource());
  inject::FreeListResource nodes;
  std::pmr::set_default_resource(usual);

  void* const node = nodes.allocate(72);
  nodes.deallocate(node, 72);
  EXPECT_NE(nodes.allocate(96), node);
  EXPECT_EQ(nodes.allocate(72), node);
  EXPECT_NE(nodes.allocate(72), node);
}

TEST_F(DriverTrackerTest, EachPoolReservesWhatTheDriverSays) {
  gauges->pools = {{3, 32_MiB}, {4, 64_MiB}};
  call(PoolAllocation{base, 100});
  call(PoolLookup{3, on_gpu});
  call(PoolAllocation{base + 1_MiB, 200, 3});
  EXPECT_EQ(reserved(), 32_MiB);

  call(PoolCreation{4, on_gpu});
  call(PoolChoice{4});
  call(PoolAllocation{base + 1_GiB, 400});
  EXPECT_EQ(reserved(), 96_MiB);

  call(PoolDestruction{3});  // a default pool cannot be
  call(PoolDestruction{4});
  gauges->pools = {{3, 2_MiB}};
  EXPECT_EQ(reserved(), 66_MiB);
  call(Release{base + 1_GiB});
  EXPECT_EQ(reserved(), 2_MiB);
}

TEST_F(DriverTrackerTest, AGraphsMemoryCountsOnceItHasRun) {
  Caller capturing = caller();
  capturing.captured = true;
  tracker.record(PoolAllocation{base, 10_MiB}, capturing);
  EXPECT_EQ(reserved(), 0);
  gauges->for_graphs = {.reserved = 64_MiB, .used = 32_MiB};
  EXPECT_EQ(reserved(), 64_MiB);
  EXPECT_EQ(figure("memory_bytes", "requested"), 32_MiB);
  gauges->for_graphs = {};
  EXPECT_EQ(reserved(), 0);
}

TEST_F(DriverTrackerTest, CopiesAreToldApartByWhatIsKnownOfTheirEnds) {
  using enum CopyEnd::Side;
  constexpr Address pinned = base + 1_GiB;
  constexpr Address second_gpu = base + 2_GiB;
  constexpr Address pageable = 0x5000;
  Caller allocator = caller();
  allocator.self_reported = true;
  tracker.record(Allocation{MemoryKind::pinned, pinned, 1_MiB}, allocator);
  call(Allocation{MemoryKind::device, base, 1_MiB});
  call(HandleCreation{5, 2_MiB, {1, MemoryKind::device}});
  call(Mapping{second_gpu, 2_MiB, 5});
  EXPECT_EQ(reserved("pinned"), std::nullopt);

  const Scope load{"load"};
  call(Copies{{{{host, pageable}, {device, base}, 1}, {{either, pinned + 1_MiB}, {either, base + 9}, 2}}});
  start_recording();
  call(Copies{{{{either, pinned + 9}, {either, base}, 4},
               {{device}, {host, pageable}, 8},
               {{device, base}, {device, second_gpu}, 16},
               {{either, base}, {device}, 32_MiB}}});
  tracker.record(Copies{{{{host, pageable}, {device, base}, 64}}}, allocator);

  EXPECT_EQ(figure("copied_bytes_total", R"(direction="upload",kind="pageable")"), 1 + 2);
  EXPECT_EQ(figure("copied_bytes_total", R"(direction="upload",kind="pinned")"), 4);
  EXPECT_EQ(figure("copied_bytes_total", R"(direction="download",kind="pageable")"), 8);
  EXPECT_EQ(figure("copied_bytes_total", "peer"), 16);
  EXPECT_EQ(figure("copies_total", R"(direction="device",kind="device",size="large")"), 1);
  tracker.close();
  const auto findings = recording::locality_checks(*recorded());
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].site, (recording::Site{.label = "libone", .scopes = "load"}));
  EXPECT_EQ(findings[0].unusable, 3);
}

TEST_F(DriverTrackerTest, AnOomReportSaysWhoHasTheMemory) {
  gauges->gpu = {.total_bytes = 1_GiB, .free_bytes = 24_MiB, .process_bytes = 300_MiB};
  start_recording();
  call(Allocation{MemoryKind::device, base, 200_MiB});
  tracker.report_oom(Allocation{MemoryKind::device, 0, 64_MiB}, caller(), "cuMemAlloc");
  EXPECT_EQ(figure("ooms_total"), 1);
  EXPECT_EQ(recorded()->oom_events().front().what.explanation,
            "cuda:0: cuMemAlloc found no room for 64.0 MiB of device memory for libone\n"
            "  libraries  libone 200 MiB\n"
            "  process    300 MiB by the driver's count\n"
            "  free       24.0 MiB of 1.00 GiB\n"
            "  cause      most of what is in use is held by others\n"
            "  An allocator that keeps a cache may have emptied it, asked again and succeeded.");
}

TEST_F(DriverTrackerTest, ThreadsAndReadingsMayRace) {
  gauges->pools[0] = 0;
  start_recording();
  std::vector<std::jthread> threads;
  for (Address own = base; own < base + 4_MiB; own += 1_MiB) {
    threads.emplace_back([this, own] {
      for (int round = 0; round < 500; ++round) {
        call(round % 2 == 0 ? DriverCall{PoolAllocation{own, 512}} : Allocation{MemoryKind::device, own, 512});
        call(Release{own});
        if (round % 100 == 0) metrics_text();
      }
    });
  }
  threads.clear();
  const recording::HeapFigures heap = recorded()->heaps().front();
  EXPECT_EQ(heap.bytes, Ledger{});
  EXPECT_EQ(heap.frees, 2000);
  EXPECT_EQ(heap.unmatched, 0);
}

}  // namespace
}  // namespace tidemark::test
