// The statistics, snapshots and history that PyTorch is given of a pool.

#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/torch/history.hpp"
#include "bindings/torch/native_usage.hpp"
#include "bindings/torch/segments.hpp"
#include "bindings/torch/statistics.hpp"
#include "bindings/torch/tensor_memory.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::pytorch {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

class Figures : public test::Simulated {
 protected:
  void SetUp() override { memory = std::make_unique<TensorMemory>(start({.limit = 200_MiB})); }
  void TearDown() override {
    memory.reset();
    if (user_) device->destroy_stream(user_->handle);
    Simulated::TearDown();
  }

  /// Gives a block a use on another stream, which does not run until it is forced.
  void use_elsewhere(void* block) {
    user_ = {device->create_stream(), true};
    device->launch(user_->handle, block, 1);
    memory->record_stream(block, *user_);
  }

  void* take(std::size_t bytes) const { return memory->allocate(bytes, {StreamHandle::process_default, true}, {}); }
  detail::PoolFigures figures() const { return memory->pool().figures(); }

  std::pair<abi::StatsHead, abi::StatsTail> stats(abi::StatsHead head = {}) {
    abi::StatsTail tail;
    statistics.add_to(head, tail, figures());
    return {head, tail};
  }

  detail::PoolSpan span_of(void* block) const { return memory->pool().find(block).value_or(detail::PoolSpan{}); }
  void* take_recorded(std::size_t bytes) {
    void* block = take(bytes);
    history.allocated(span_of(block), {history.gather(abi::RecordContext::state)}, memory->pool());
    return block;
  }
  void free_recorded(void* block) {
    history.freed(span_of(block), {history.gather(abi::RecordContext::all)});
    memory->free(block);
  }
  std::vector<abi::Action> actions() const {
    std::vector<abi::Action> found;
    for (const History::Entry& entry : history.entries()) found.push_back(entry.action);
    return found;
  }

  std::unique_ptr<TensorMemory> memory;
  Statistics statistics;
  History history;

 private:
  std::optional<TorchStream> user_;
};

TEST_F(Figures, ThePeakOfAllocatedBytesCountsPaddingAndTheMemoryOutside) {
  memory->free(take(1000));
  for (void* block : {take(1), take(1), take(1)}) memory->free(block);
  EXPECT_THAT(stats().first.allocated_bytes[0], FieldsAre(0, 1536, 2560, 2560));
  EXPECT_THAT(stats().second.requested_bytes[0], FieldsAre(0, 1000, 1003, 1003));

  memory->pool().set_outside({.reserved = 40_MiB, .large = {1, 30_MiB, 30_MiB}});
  memory->free(take(20_MiB));
  memory->pool().set_outside({});
  memory->free(take(40_MiB));
  EXPECT_EQ(stats().first.allocated_bytes[0].peak, 50_MiB);
  EXPECT_EQ(stats().first.reserved_bytes[0].peak, 62_MiB);
}

TEST_F(Figures, SmallAndLargeBlocksAreAddedToPyTorchsOwnAndSurviveResets) {
  void* small = take(512);
  memory->free(take(10_MiB));
  EXPECT_THAT(stats({.allocation = {{{2, 5, 7, 5}}}}).first.allocation,
              ElementsAre(FieldsAre(3, 5, 9, 6), FieldsAre(1, 1, 1, 0), FieldsAre(0, 1, 1, 1)));

  const detail::PoolFigures before = figures();
  memory->empty_cache();
  statistics.count_trim(before, figures());
  EXPECT_THAT(stats().first.reserved_bytes,
              ElementsAre(FieldsAre(2_MiB, 12_MiB, 12_MiB, 10_MiB), FieldsAre(2_MiB, 2_MiB, 2_MiB, 0),
                          FieldsAre(0, 10_MiB, 10_MiB, 10_MiB)));
  EXPECT_EQ(stats().second.num_device_free, 1);

  memory->runtime().reset_peaks();
  statistics.reset_peaks(figures());
  statistics.reset_accumulated(figures());
  memory->free(small);
  EXPECT_THAT(stats().first.allocated_bytes[0], FieldsAre(0, 512, 0, 512));
  EXPECT_EQ(stats().second.num_device_alloc, 0);
}

TEST_F(Figures, EachSizeHasItsOwnPeaksWheneverTheyCome) {
  // The memory is there already, and the whole stays below its peak from here on.
  for (void* block : {take(100_MiB), take(512)}) memory->free(block);
  for (void* block : {take(2_MiB), take(2_MiB), take(2_MiB)}) memory->free(block);
  for (void* block : {take(1), take(1), take(1), take(1)}) memory->free(block);
  memory->free(take(2000));
  const auto [head, tail] = stats();
  const auto peaks = [](const abi::StatArray& stat) { return std::array{stat[0].peak, stat[1].peak, stat[2].peak}; };
  EXPECT_THAT(peaks(head.allocation), ElementsAre(4, 4, 3));
  EXPECT_THAT(peaks(head.allocated_bytes), ElementsAre(100_MiB + 512, 2048, 100_MiB));
  EXPECT_THAT(peaks(tail.requested_bytes), ElementsAre(100_MiB + 512, 2000, 100_MiB));
}

TEST_F(Figures, ABlockIsActiveUntilTheFirstAllocationAfterItsRecordedStreamIsDone) {
  using enum abi::Action;
  for (void* block : {take(20_MiB), take(512)}) memory->free(block);
  history.configure({.is_enabled = true, .max_entries = 9}, false, &memory->pool());
  void* block = take_recorded(15_MiB - 1);
  use_elsewhere(block);
  free_recorded(block);
  void* first = take_recorded(512);
  memory->free(take(5_MiB));
  EXPECT_EQ(stats().first.active[0].current, 2);
  EXPECT_EQ(stats().second.requested_bytes[0].current, 15_MiB + 511);
  EXPECT_THAT(actions(), ElementsAre(alloc, free_requested, alloc));

  device->drain();
  void* second = take_recorded(512);
  EXPECT_THAT(actions(), ElementsAre(alloc, free_requested, alloc, free_completed, alloc));
  EXPECT_THAT(stats().first.active[0], FieldsAre(2, 3, 6, 4));
  EXPECT_EQ(stats().second.active_bytes[0].current, 1024);
  for (void* each : {first, second}) memory->free(each);
}

TEST_F(Figures, ThePeakOfActiveBytesCountsPendingBlocks) {
  memory->free(take(40_MiB));
  memory->runtime().reset_peaks();
  void* block = take(20_MiB);
  use_elsewhere(block);
  memory->free(block);
  memory->free(take(10_MiB));
  EXPECT_EQ(stats().first.allocated_bytes[0].peak, 20_MiB);
  EXPECT_EQ(stats().second.active_bytes[0].peak, 30_MiB);
}

TEST_F(Figures, SegmentsCoverTheReservedBytesAndJoinNeighbouringHoles) {
  const std::vector blocks{take(512), take(512), take(512), take(3_MiB)};
  memory->free(blocks[0]);
  memory->free(blocks[1]);
  const std::vector<Segment> segments = segments_of(memory->pool().spans());
  ASSERT_EQ(segments.size(), 2);
  EXPECT_EQ(segments[0].range.size() + segments[1].range.size(), usage().reserved);
  std::vector<std::size_t> sizes;
  for (const detail::PoolSpan& span : segments[0].spans) sizes.push_back(span.size);
  EXPECT_THAT(sizes, ElementsAre(1024, 512, 2_MiB - 1536));
  memory->free(blocks[2]);
  memory->free(blocks[3]);
}

TEST_F(Figures, HistoryKeepsTheLatestEventsAndEachLiveBlocksStack) {
  using enum abi::Action;
  const abi::GatherContext gather = []() -> abi::Context { return std::make_shared<int>(); };
  history.configure({true, gather, 5, abi::RecordContext::alloc}, false, &memory->pool());
  void* block = take_recorded(10_MiB);
  const abi::Context stack = history.stack_of(block);
  EXPECT_NE(stack, nullptr);
  free_recorded(block);
  memory->empty_cache();
  history.catch_up(memory->pool(), {stack});
  EXPECT_THAT(actions(), ElementsAre(segment_map, alloc, free_requested, free_completed, segment_unmap));
  EXPECT_EQ(history.entries()[2].caller.stack, stack);
  EXPECT_EQ(history.entries()[4].caller.stack, stack);
  EXPECT_EQ(history.stack_of(block), nullptr);

  history.configure({true, gather, 2, abi::RecordContext::state, {"free_requested"}}, true, &memory->pool());
  free_recorded(take_recorded(512));
  EXPECT_THAT(actions(), ElementsAre(alloc, free_completed));
  EXPECT_EQ(history.entries()[0].caller.stack, nullptr);
  history.configure({}, false, &memory->pool());
  EXPECT_THAT(actions(), ElementsAre());
}

TEST(AddressRanges, SubtractingCutsEndsAndMiddles) {
  const std::vector<AddressRange> ranges{{0, 10}, {20, 30}, {40, 50}};
  const std::vector<AddressRange> removed{{2, 4}, {8, 22}, {40, 60}};
  EXPECT_THAT(subtract(ranges, removed), ElementsAre(FieldsAre(0, 2), FieldsAre(4, 8), FieldsAre(22, 30)));
}

TEST(NativeUsage, FollowsSegmentsAndBlocksWithTheirUnsplitRemainders) {
  NativeUsage usage;
  const auto follow = [&](abi::Action action, std::size_t bytes) {
    usage.follow({.action = action, .address = 1_GiB, .bytes = bytes, .pool = {0, 1}});
  };
  follow(abi::Action::segment_alloc, 12_MiB);
  EXPECT_EQ(usage.unused_in({0, 1}), 12_MiB);
  EXPECT_EQ(usage.unused_in({1, 0}), 0);
  follow(abi::Action::alloc, 12_MiB - 4_KiB);
  EXPECT_THAT(usage.totals(), FieldsAre(12_MiB, FieldsAre(0, 0, 0), FieldsAre(1, 12_MiB - 4_KiB, 12_MiB)));
  EXPECT_EQ(usage.unused_in({0, 1}), 0);
  follow(abi::Action::free_requested, 12_MiB - 4_KiB);
  follow(abi::Action::free_completed, 12_MiB - 4_KiB);
  follow(abi::Action::segment_free, 12_MiB);
  EXPECT_THAT(usage.totals(), FieldsAre(0, FieldsAre(0, 0, 0), FieldsAre(0, 0, 0)));
}

}  // namespace
}  // namespace tidemark::pytorch
