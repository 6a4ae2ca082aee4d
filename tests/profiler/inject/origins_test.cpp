// Whom the tracker's blocks are put down to.

#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/events/watched_caches.hpp"

#include "profiler/inject/support.hpp"

namespace tidemark::test {
namespace {

using namespace inject;

class BlockOriginTest : public DriverTrackerTest {
 protected:
  static constexpr Address start = Address{1} << 40;

  BlockOriginTest() { start_recording(); }

  Caller in(Label library) const {
    static Label current;
    current = library;
    Caller by = caller();
    by.native = [](Unwind extent) {
      const std::array<std::uint64_t, 2> returns{0x10, 0x20};
      return NativeCaller{current, extent == Unwind::whole_stack ? events::intern_stack(returns) : nullptr};
    };
    return by;
  }
};

const recording::Origin& origin_at(const recording::HeapModel& model, Address address) {
  return model.origin(
      model.find_block(model.heaps().front().heap.id, address).value_or(recording::Block{}).block.origin);
}

TEST_F(BlockOriginTest, ACachesSegmentsAreCountedOnce) {
  events::watched_caches::add_library("libcache");
  const events::HeapReporter cache{
      {.device = "cuda:0", .kind = MemoryKind::device, .framework = "Test", .library = "libcache"},
      [] { return events::HeapSnapshot{events::Moment::now()}; }};
  tracker.record(Allocation{MemoryKind::device, start, 20_MiB}, in("libcache"));
  tracker.record(HandleCreation{5, 2_MiB, {0, MemoryKind::device}}, in("libcache"));
  tracker.record(Mapping{start + 20_MiB, 2_MiB, 5}, in("libcache"));
  cache.mapped(reinterpret_cast<const void*>(start), 22_MiB);
  tracker.record(Allocation{MemoryKind::pinned, start + 1_GiB, 4_MiB}, in("libcache"));
  tracker.record(PoolAllocation{start + 2_GiB, 1_MiB}, in("libcache"));
  gauges->pools[0] = 1_MiB;
  tracker.report_oom(Allocation{MemoryKind::device, 0, 1_GiB}, in("libcache"), "cuMemAlloc");
  call(Copies{{{{CopyEnd::Side::either, start}, {CopyEnd::Side::either, start + 21_MiB}, 8}}});

  EXPECT_EQ(reserved(R"(kind="device")"), 1_MiB);
  EXPECT_EQ(reserved(R"(kind="pinned")"), 4_MiB);
  EXPECT_EQ(figure("library_bytes", R"(kind="device",library="libcache")"), 23_MiB);
  EXPECT_EQ(figure("ooms_total"), 0);
  EXPECT_FALSE(tracker.counts(start) || tracker.counts(start + 20_MiB) || tracker.counts(start + 3_GiB));
  EXPECT_TRUE(tracker.counts(start + 2_GiB));
  EXPECT_EQ(figure("copied_bytes_total", R"(direction="device")"), 8);
  const auto model = recorded();
  EXPECT_TRUE(model->oom_events().empty());
  EXPECT_EQ(recording::libraries(*model).front().reserved, 23_MiB);
  EXPECT_EQ(recording::device_memory(*model).front().bytes.reserved, 23_MiB);

  call(Release{start});
  EXPECT_EQ(figure("library_bytes", R"(kind="device",library="libcache")"), 3_MiB);
}

TEST_F(BlockOriginTest, ALibraryMayFillItsCacheAndAllocateForOtherEnds) {
  events::watched_caches::set_filling(true);
  call(Allocation{MemoryKind::device, start, 20_MiB});
  events::watched_caches::set_filling(false);
  call(Allocation{MemoryKind::device, start + 20_MiB, 1_MiB});
  EXPECT_EQ(reserved(), 1_MiB);
  EXPECT_EQ(figure("library_bytes"), 21_MiB);
}

TEST_F(BlockOriginTest, NvidiasLibrariesAllocateWorkspaces) {
  tracker.record(Allocation{MemoryKind::device, start, 1}, in("libcublasLt"));
  tracker.record(Allocation{MemoryKind::device, start + 1, 1}, in("libcustom"));
  const auto model = recorded();
  EXPECT_EQ(origin_at(*model, start).category, Category::workspaces);
  EXPECT_EQ(origin_at(*model, start + 1).category, Category::other);
}

TEST_F(BlockOriginTest, OnlyWhatHasNoPythonStackGetsItsNativeOne) {
  tracker.record(Allocation{MemoryKind::device, start, 1}, in("libone"));
  events::set_provenance_provider(
      []() noexcept { return events::intern({.frames = events::extend_frames({}, {"train.py", "step", 7, true})}); });
  tracker.record(Allocation{MemoryKind::device, start + 1, 1}, in("libone"));
  events::set_provenance_provider(nullptr);

  const auto model = recorded();
  EXPECT_EQ(model->stack(origin_at(*model, start).stack).returns, (std::vector<std::uint64_t>{0x10, 0x20}));
  EXPECT_EQ(origin_at(*model, start + 1).stack, recording::StackId{});
  EXPECT_EQ(origin_at(*model, start + 1).line, 7);
}

}  // namespace
}  // namespace tidemark::test
