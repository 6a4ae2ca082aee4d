// What goes to the host, and when nothing may.

#include <array>

#include "tidemark/open_captures.hpp"

#include "runtime/relocation/fixture.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Overflow : public Relocating {
 protected:
  void SetUp() override { open({.limit = 64_MiB, .overflow = 64_MiB}); }
};

TEST_F(Relocating, OverflowIsOffByDefaultAndAnOomSaysThatItWouldHaveHelped) {
  open({.limit = 64_MiB});
  const Allocation held = filled(56_MiB, 1);
  EXPECT_THAT(oom(20_MiB, stream()), HasSubstr("off; TIDEMARK_OVERFLOW=16MiB would send the coldest memory"));
  EXPECT_THAT(oom(1024_GiB * 32, stream()), Not(HasSubstr("TIDEMARK_OVERFLOW")));
  EXPECT_EQ(residency(), ResidencyStats{});
}

TEST_F(Relocating, TheOverflowThatAnOomSuggestsIsEnough) {
  for (const std::size_t bytes : {1_KiB, 512_KiB, 1_MiB, 2_MiB, 3_MiB, 16_MiB, 16_MiB + 1, 33_MiB}) {
    open({.limit = 64_MiB});
    const std::string message = [&] {
      const Allocation held = filled(64_MiB, 1);
      return oom(bytes, stream());
    }();
    const std::size_t begin = message.rfind('=') + 1;
    open({.limit = 64_MiB, .overflow = parse_size(message.substr(begin, message.find(' ', begin) - begin))});
    const Allocation held = filled(64_MiB, 1);
    EXPECT_NO_THROW(filled(bytes, 2)) << message;
  }
}

TEST_F(Relocating, OverflowIsReadFromItsVariableAndRefusedWhereItCannotWork) {
  const auto refusal = [](const RuntimeOptions& options) {
    return message_of<InvalidInput>([&] { return Runtime{std::make_shared<Simulator>(), options}; });
  };
  EXPECT_THAT(refusal({.backing = Backing::segments, .overflow = 1_GiB}), HasSubstr("overflow: only pages can move"));
  EXPECT_THAT(refusal({.overflow = 1024_GiB * 64}), HasSubstr("of RAM"));
  const ScopedVariable variable{"TIDEMARK_OVERFLOW", "3MiB"};
  EXPECT_EQ(open({}).stats().residency.overflow_limit, 3_MiB);
}

TEST_F(Overflow, OldMemoryMakesRoomForNewAndKeepsItsAddressAndContents) {
  const Allocation old = filled(40_MiB, 1);
  const Allocation recent = filled(20_MiB, 2);
  const Allocation fresh = filled(20_MiB, 3);

  EXPECT_GE(on_host(old), 16_MiB);
  EXPECT_LE(on_host(old), 20_MiB);
  EXPECT_EQ(on_host(recent) + on_host(fresh), 0);
  EXPECT_TRUE(holds(old, 1) && holds(recent, 2) && holds(fresh, 3));
  EXPECT_EQ(residency().overflowed, on_host(old));
  EXPECT_EQ(residency().moved_to_host, on_host(old));
  EXPECT_EQ(runtime->stats().resident(), on_device());
  EXPECT_LE(device->peak_bytes(), 64_MiB);
  EXPECT_EQ(runtime->stats().ooms, 0);
}

TEST_F(Overflow, SaysSoOnce) {
  const Allocation first = filled(60_MiB, 1);
  EXPECT_THAT(diagnostics.messages, ElementsAre());
  const Allocation second = filled(20_MiB, 2);
  const Allocation third = filled(20_MiB, 3);
  EXPECT_THAT(diagnostics.messages, ElementsAre(HasSubstr("is full, so its coldest memory goes to the host")));
}

TEST_F(Overflow, WhatWorkUsesLeastGoesBeforeWhatIsOldest) {
  const Allocation busy = filled(20_MiB, 1);
  const Allocation idle = filled(20_MiB, 2);
  const Allocation other = filled(20_MiB, 3);
  use(busy, 20);
  const Allocation fresh = filled(16_MiB, 4);
  EXPECT_EQ(on_host(busy), 0);
  EXPECT_GT(on_host(idle), 0);
}

TEST_F(Overflow, WhatAGraphHasCapturedIsAsBusyAsGraphsAre) {
  for (const int launches : {0, 100}) {
    const Allocation captured = filled(20_MiB, 1);
    const Allocation plain = filled(20_MiB, 2);
    const Allocation other = filled(20_MiB, 3);
    open_captures::add(1);
    device->begin_capture(stream().handle());
    use(captured);
    const GraphId graph = device->end_capture(stream().handle());
    open_captures::remove(1);
    for (int launch = 0; launch < launches; ++launch) device->launch_graph(graph, stream().handle());
    device->destroy_graph(graph);
    use(plain, 20);
    use(other, 20);
    const Allocation fresh = filled(16_MiB, 4);
    EXPECT_EQ(on_host(captured) == 0, launches != 0);
  }
}

TEST_F(Overflow, AnOptimizersStateGoesBeforeParameters) {
  const Allocation weights = filled(20_MiB, 1);
  const Allocation state = filled(20_MiB, 2);
  const Allocation other = filled(20_MiB, 3);
  runtime->categorize(weights.data(), Category::parameters);
  runtime->categorize(state.as<char>() + 5, Category::optimizer);
  const Allocation fresh = filled(16_MiB, 4);
  EXPECT_EQ(on_host(weights), 0);
  EXPECT_GT(on_host(state), 0);
}

TEST_F(Overflow, AdviceOutranksUse) {
  runtime->advise_all("table", Advice::cold);
  const Allocation precious = filled(20_MiB, 1);
  const Allocation plain = filled(20_MiB, 2);
  const Allocation table = filled(20_MiB, 3, "table");
  runtime->advise(precious.data(), Advice::hot);
  use(table, 50);
  use(plain, 50);

  const Allocation fresh = filled(36_MiB, 4);
  EXPECT_EQ(on_host(table), 20_MiB);
  EXPECT_GT(on_host(plain), 0);
  EXPECT_EQ(on_host(precious), 0);
  EXPECT_THROW(runtime->advise(&precious, Advice::hot), InvalidInput);
}

TEST_F(Overflow, SmallBlocksOverflowToo) {
  std::vector<Allocation> blocks(250);
  for (int index = 0; Allocation& block : blocks) block = filled(384_KiB, index++);
  EXPECT_GT(residency().overflowed, 28_MiB);
  for (int index = 0; const Allocation& block : blocks) ASSERT_TRUE(holds(block, index++));
  blocks.clear();
  runtime->trim();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Overflow, ABlockMayBeLargerThanTheLimit) {
  const Allocation block = filled(100_MiB, 1);
  EXPECT_EQ(on_host(block), 36_MiB);
  EXPECT_TRUE(holds(block, 1));
}

TEST_F(Relocating, AStitchedBlockOverflowsAtBothItsAddresses) {
  open({.limit = 128_MiB, .overflow = 64_MiB});
  std::vector<Allocation> blocks(6);
  for (int index = 0; Allocation& block : blocks) block = filled(20_MiB, index++);
  for (const std::size_t index : {0U, 2U, 4U}) blocks[index].reset();
  const Allocation stitched = filled(60_MiB, 7);
  ASSERT_GT(device->page_counts().mapped_again, 0);
  runtime->advise(stitched.data(), Advice::cold);

  Allocation fresh = filled(40_MiB, 8);
  EXPECT_GE(on_host(stitched), 32_MiB);
  EXPECT_TRUE(holds(stitched, 7));
  fresh.reset();
  EXPECT_EQ(on_host(stitched), 0);
  EXPECT_TRUE(holds(stitched, 7));
}

TEST_F(Relocating, AStitchedBlockThatMovedInPartGivesBackALargerPageWhole) {
  open({.limit = 128_MiB, .overflow = 64_MiB});
  std::vector<Allocation> blocks(6);
  for (int index = 0; Allocation& block : blocks) block = filled(20_MiB, index++);
  for (const std::size_t index : {0U, 2U, 4U}) blocks[index].reset();
  Allocation stitched = filled(60_MiB, 7);
  runtime->advise(stitched.data(), Advice::cold);
  Allocation fresh = filled(10_MiB, 8);
  ASSERT_EQ(on_host(stitched), 6_MiB);
  fresh.reset();
  ASSERT_EQ(on_host(stitched), 0);

  // Waking makes pages of 8 MiB, and one of them lies across the end of the part that has moved.
  runtime->sleep({});
  runtime->wake();
  EXPECT_TRUE(holds(stitched, 7));
  stitched.reset();
  blocks.clear();
  runtime->trim();
  EXPECT_EQ(runtime->stats().bytes.reserved, 0);
}

TEST_F(Relocating, AGraphsSecondMappingOutlastsOverflowAndSleep) {
  open({.limit = 180_MiB, .overflow = 128_MiB});
  device->begin_capture(stream().handle());
  std::vector<Allocation> blocks(4);
  for (Allocation& block : blocks) block = busy(40_MiB, stream());
  for (const std::size_t index : {0U, 2U}) blocks[index].reset();
  busy(80_MiB, stream());
  ASSERT_GT(device->page_counts().mapped_again, 0);
  blocks[0] = busy(40_MiB, stream());
  runtime->advise(blocks[0].data(), Advice::cold);
  const GraphId graph = device->end_capture(stream().handle());

  runtime->set_limit(140_MiB);
  device->launch_graph(graph, stream().handle());
  EXPECT_EQ(runtime->sleep({.otherwise = SleepAction::discard}), 80_MiB);
  runtime->wake();
  device->launch_graph(graph, stream().handle());
  device->destroy_graph(graph);
}

TEST_F(Overflow, AFreedBlocksHostPagesServeNobodyElse) {
  Allocation old = filled(40_MiB, 1);
  const Allocation other = filled(60_MiB, 2);
  ASSERT_GT(on_host(old), 0);
  device->set_stalled(true);  // so that nothing is brought back
  old.reset();
  const Allocation fresh = filled(2_MiB, 3);
  EXPECT_EQ(on_host(fresh), 0);
}

TEST_F(Relocating, AFullDeviceOverflowsWithNoLimitAndLeavesTheDriverSomeRoom) {
  open({.overflow = 128_MiB}, {.capacity = 512_MiB});
  device->occupy(384_MiB);
  const Allocation old = filled(100_MiB, 1);
  const Allocation fresh = filled(60_MiB, 2);
  EXPECT_EQ(on_host(fresh), 0);
  EXPECT_GE(device->free_bytes(), 4_MiB);
  EXPECT_TRUE(holds(old, 1));
}

TEST_F(Overflow, BuffersSpillFirst) {
  const Buffer<std::uint8_t> buffer = runtime->buffer<std::uint8_t>(30_MiB);
  device->launch(stream().handle(), buffer.overwrite(stream()).data(), buffer.size());
  const Allocation raw = filled(30_MiB, 1);
  const Allocation fresh = filled(20_MiB, 2);
  EXPECT_EQ(runtime->buffer_stats().spills, 1);
  EXPECT_EQ(residency().moved_to_host, 0);
}

TEST_F(Overflow, WorkOnAStreamThatTheRuntimeNeverSawIsWaitedForAndHeld) {
  const StreamHandle foreign = device->create_stream();
  const Allocation old = runtime->allocate(40_MiB, stream());
  const Allocation other = filled(20_MiB, 2);
  runtime->advise(old.data(), Advice::cold);
  int value = 0;
  device->set_intruder([&] { device->fill(old.data(), static_cast<std::byte>(++value), old.size(), foreign); });
  const Allocation fresh = runtime->allocate(20_MiB, stream());
  device->set_intruder({});

  device->synchronize(foreign);
  EXPECT_GT(on_host(old), 0);
  EXPECT_TRUE(holds(old, value));
  device->destroy_stream(foreign);
}

/// Live memory must stay where it is, so the new block itself takes host pages.
class Obstacle : public Overflow {
 protected:
  void SetUp() override {
    Overflow::SetUp();
    old = filled(60_MiB, 1);
  }
  void TearDown() override {
    old.reset();
    Overflow::TearDown();
  }

  void expect_only_the_new_block_on_the_host(const Stream& on) {
    const Allocation fresh = runtime->allocate(20_MiB, on);
    EXPECT_EQ(on_host(old), 0);
    EXPECT_EQ(on_host(fresh), 16_MiB);
    EXPECT_EQ(residency().moved_to_host, 16_MiB);
  }

  Allocation old;
};

TEST_F(Obstacle, ACapture) {
  const Stream capturing = runtime->make_stream();
  device->begin_capture(capturing.handle());
  expect_only_the_new_block_on_the_host(capturing);
  EXPECT_THAT(oom(64_MiB, capturing), HasSubstr("live memory cannot move, as a graph is being captured"));
  device->destroy_graph(device->end_capture(capturing.handle()));
}

TEST_F(Obstacle, AnExport) {
  device->export_page(old.as<char>() + 30_MiB);
  expect_only_the_new_block_on_the_host(stream());
}

TEST_F(Obstacle, APeer) {
  Runtime peer{device->make_peer({}), {}};
  runtime->share_with(peer);
  expect_only_the_new_block_on_the_host(stream());
}

TEST_F(Obstacle, WorkThatNeverEnds) {
  device->set_stalled(true);
  expect_only_the_new_block_on_the_host(stream());
}

TEST_F(Overflow, PastItsOwnLimitIsAnOomThatMovesNothing) {
  const Allocation held = filled(60_MiB, 1);
  EXPECT_THAT(oom(80_MiB, stream()), HasSubstr("0 B of 64.0 MiB is in use, and more is needed"));
  EXPECT_EQ(residency().moved_to_host, 0);
}

TEST_F(Overflow, AFullHostIsAnOomThatSaysSo) {
  device->limit_host_pages(8_MiB);
  const Allocation held = filled(60_MiB, 1);
  EXPECT_THAT(oom(20_MiB, stream()), HasSubstr("the host has no room"));
  EXPECT_TRUE(holds(held, 1));
}

TEST_F(Relocating, TheHostLimitBoundsOverflow) {
  open({.limit = 64_MiB, .host_limit = 16_MiB, .overflow = 64_MiB});
  const Allocation pinned = runtime->allocate(8_MiB, stream(), {.kind = MemoryKind::pinned});
  const Allocation held = filled(60_MiB, 1);
  EXPECT_THAT(oom(20_MiB, stream()), HasSubstr("host_limit has no room"));
}

TEST_F(Relocating, PinnedBlocksGetOnlyWhatHostPagesLeaveOfTheHostLimit) {
  open({.limit = 64_MiB, .host_limit = 32_MiB, .overflow = 64_MiB});
  const auto pin = [&] { return runtime->allocate(24_MiB, stream(), {.kind = MemoryKind::pinned}); };
  pin().reset();
  std::array blocks{filled(60_MiB, 1), filled(20_MiB, 2)};
  EXPECT_LE(usage(MemoryKind::pinned).reserved + residency().overflowed, 32_MiB);
  EXPECT_THAT(message_of<OutOfMemory>(pin), HasSubstr("of the device's memory lies in host pages"));

  blocks = {};
  runtime->trim();
  EXPECT_EQ(pin().size(), 24_MiB);
}

}  // namespace
}  // namespace tidemark::test
