#include "tidemark/checks.hpp"
#include "tidemark/scope.hpp"

#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Sleep : public Relocating {
 protected:
  void SetUp() override { open({.limit = 128_MiB, .host_limit = 128_MiB}); }

  std::size_t saved() const { return usage(MemoryKind::pinned).requested; }
};

TEST_F(Sleep, GivesEverythingBackAndWakesItUnchanged) {
  const Allocation large = filled(21_MiB, 1);
  const Allocation odd = filled(3_MiB + 7, 2);
  const Allocation small = filled(100, 3);
  filled(30_MiB, 4);
  for (int night = 0; night < 3; ++night) {
    EXPECT_EQ(runtime->sleep(), 28_MiB);
    EXPECT_EQ(on_device(), 0);
    EXPECT_EQ(residency().asleep, 28_MiB);
    EXPECT_EQ(runtime->sleep(), 0);
    runtime->validate();
    EXPECT_EQ(runtime->wake(), 28_MiB);
    EXPECT_EQ(runtime->wake(), 0);
    EXPECT_TRUE(holds(large, 1) && holds(odd, 2) && holds(small, 3));
    EXPECT_EQ(saved() + usage().pending + residency().asleep, 0);
  }
}

TEST_F(Sleep, TheSecondTimeTakesNoMoreHostMemoryAndFewerPages) {
  const Allocation block = filled(60_MiB, 1);
  runtime->sleep();
  runtime->wake();
  const std::size_t pinned = usage(MemoryKind::pinned).reserved;
  const std::size_t calls = device->calls();
  runtime->sleep();
  runtime->wake();
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, pinned);
  EXPECT_LT(device->calls() - calls, 60);
}

TEST_F(Sleep, BlocksAreChosenByLabelScopeOrCategory) {
  const Allocation cache = filled(20_MiB, 1, "kv");
  const Allocation gradients = filled(10_MiB, 2);
  runtime->categorize(gradients.data(), Category::gradients);
  const Scope outer{"load"};
  const Allocation weights = filled(8_MiB, 3);
  const Scope inner{"draft"};
  const Allocation draft = filled(4_MiB, 4);

  EXPECT_EQ(runtime->sleep({.keep = {"draft"}, .discard = {"kv", "gradients"}}), 38_MiB);
  EXPECT_EQ(saved(), 8_MiB);
  EXPECT_TRUE(holds(draft, 4));
  EXPECT_EQ(runtime->wake({"load"}), 8_MiB);
  EXPECT_TRUE(holds(weights, 3));
  EXPECT_EQ(runtime->wake(), 30_MiB);
  use(cache);

  EXPECT_EQ(runtime->sleep({.save = {"load/draft"}, .otherwise = SleepAction::keep}), 4_MiB);
}

TEST_F(Sleep, APageThatIsSharedGetsTheMoreCarefulTreatment) {
  const Allocation kept = filled(3_MiB, 1, "kept");
  const Allocation dropped = filled(6_MiB, 2, "dropped");
  const Allocation wanted = filled(3_MiB, 3);
  EXPECT_EQ(runtime->sleep({.keep = {"kept"}, .discard = {"dropped"}}), 8_MiB);
  EXPECT_TRUE(holds(kept, 1));
  runtime->wake();
  EXPECT_TRUE(holds(wanted, 3));
}

TEST_F(Sleep, ALibrarysWorkspaceStaysUnlessItIsNamed) {
  const Allocation workspace = filled(4_MiB, 1);
  runtime->categorize(workspace.data(), Category::workspaces);
  EXPECT_EQ(runtime->sleep(), 0);
  EXPECT_EQ(runtime->sleep({.discard = {"workspaces"}}), 4_MiB);
}

TEST_F(Sleep, AMisspeltNameChangesNothing) {
  const Allocation weights = filled(4_MiB, 1, "weights");
  EXPECT_THAT(
      message_of<InvalidInput>([&] { runtime->sleep({.save = {"wieghts"}, .otherwise = SleepAction::discard}); }),
      AllOf(HasSubstr("category \"wieghts\""), HasSubstr("\"weights\"")));
  EXPECT_TRUE(holds(weights, 1));
  EXPECT_THROW(runtime->wake({"wieghts"}), InvalidInput);
}

TEST_F(Sleep, NewBlocksMeanwhileHaveMemoryAndTheWholeLimit) {
  const Allocation large = filled(100_MiB + 512, 1);
  const Allocation small = filled(1_KiB, 2);
  filled(1_KiB, 3);
  runtime->sleep();
  {
    const Allocation other_small = filled(1_KiB, 4);
    const Allocation medium = filled(1_MiB + 512, 5);
    const Allocation other_large = filled(120_MiB, 6);
    EXPECT_TRUE(holds(other_small, 4) && holds(medium, 5));
    EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->wake(); }), HasSubstr("cannot wake 104 MiB, which sleeps on"));
  }
  runtime->wake();
  EXPECT_TRUE(holds(large, 1) && holds(small, 2));
}

TEST_F(Sleep, ABlockThatIsFreedMeanwhileIsNeitherReusedNorWoken) {
  Allocation gone = filled(40_MiB, 1);
  Allocation small = filled(1_KiB, 2);
  const Allocation stays = filled(8_MiB, 3);
  runtime->sleep();
  gone.reset();
  small.reset();
  EXPECT_TRUE(holds(filled(40_MiB, 4), 4) && holds(filled(1_KiB, 5), 5));
  runtime->trim();
  EXPECT_LE(saved(), 10_MiB);
  EXPECT_LE(runtime->wake(), 10_MiB);
  EXPECT_TRUE(holds(stays, 3));
  EXPECT_EQ(saved() + residency().asleep, 0);
}

TEST_F(Sleep, SmallBlocksThatAreFreedMeanwhileGiveUpTheirPagesAndCopies) {
  std::vector<Allocation> blocks(150);
  for (int index = 0; Allocation& block : blocks) block = filled(700_KiB, index++);
  const Allocation stays = std::move(blocks[70]);
  runtime->sleep();
  blocks.clear();
  runtime->trim();
  EXPECT_LE(residency().asleep, 4_MiB);
  EXPECT_LE(saved(), 4_MiB);
  runtime->validate();

  const Allocation other = filled(120_MiB, 1);
  EXPECT_TRUE(holds(filled(700_KiB, 2), 2));
  EXPECT_LE(runtime->wake(), 4_MiB);
  EXPECT_TRUE(holds(stays, 70));
}

TEST_F(Sleep, AWakeThatTheDriverRefusesCanBeTriedAgain) {
  const Allocation block = filled(60_MiB, 1);
  runtime->sleep();
  device->occupy(1_GiB - 30_MiB);
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->wake(); }), HasSubstr("the driver has 30.0 MiB free"));
  EXPECT_EQ(device->free_bytes(), 30_MiB);
  device->occupy(0);
  runtime->wake();
  EXPECT_TRUE(holds(block, 1));
}

TEST_F(Sleep, WithNoRoomOnTheHostNothingSleeps) {
  const Allocation pinned = runtime->allocate(100_MiB, stream(), {.kind = MemoryKind::pinned});
  const Allocation block = filled(41_MiB, 1);
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->sleep(); }), HasSubstr("the host has no room to save 42.0 MiB"));
  EXPECT_EQ(usage().pending + residency().asleep, 0);
  EXPECT_TRUE(holds(block, 1));
}

TEST_F(Sleep, AGraphAndItsScratchMemoryWorkAfterwards) {
  const Allocation result = filled(4_MiB, 0, "result");
  device->begin_capture(stream().handle());
  {
    const Allocation scratch = filled(20_MiB, 9);
    device->copy(result.data(), scratch.data(), 4_MiB, stream().handle());
    EXPECT_THROW(runtime->sleep(), InvalidInput);
  }
  const GraphId graph = device->end_capture(stream().handle());

  const Allocation cache = filled(8_MiB, 2, "cache");
  EXPECT_EQ(runtime->sleep(), 32_MiB);
  EXPECT_EQ(runtime->wake({"result"}), 24_MiB);
  const Allocation other = filled(20_MiB, 1);
  device->launch_graph(graph, stream().handle());
  EXPECT_TRUE(holds(result, 9) && holds(other, 1));
  device->destroy_graph(graph);
}

TEST_F(Sleep, AGraphThatIsDestroyedMeanwhileGivesUpItsScratchMemory) {
  const Allocation weights = filled(4_MiB, 1);
  device->begin_capture(stream().handle());
  filled(40_MiB, 2);
  filled(1_KiB, 3);
  const GraphId graph = device->end_capture(stream().handle());
  runtime->sleep();
  device->destroy_graph(graph);
  runtime->trim();
  EXPECT_EQ(residency().asleep, 4_MiB);
  EXPECT_EQ(saved(), 4_MiB);
}

TEST_F(Sleep, WhatIsFreedMeanwhileNeverKeepsOthersFromTheHost) {
  for (int round = 0; round < 4; ++round) {
    const Allocation block = filled(100_MiB, round);
    runtime->sleep();
  }
  EXPECT_NO_THROW(static_cast<void>(runtime->allocate(100_MiB, stream(), {.kind = MemoryKind::pinned})));
}

TEST_F(Sleep, AnOomDoesNotBlameWhatIsFreedMeanwhile) {
  Allocation gone = filled(1_KiB, 1);
  const Allocation neighbour = filled(1_KiB, 2);
  runtime->sleep();
  gone.reset();
  const Allocation full = filled(128_MiB, 3);
  EXPECT_THAT(message_of<OutOfMemory>([&] { filled(1_MiB, 4); }), HasSubstr("live blocks leave too little"));
}

TEST_F(Sleep, ABufferIsSpilledAndSoStaysUsable) {
  const Buffer<std::uint8_t> buffer = runtime->buffer<std::uint8_t>(8_MiB);
  device->fill(buffer.overwrite(stream()).data(), std::byte{5}, 8_MiB, stream().handle());
  runtime->sleep();
  EXPECT_EQ(on_device(), 0);
  EXPECT_EQ(buffer.read(host)[8_MiB - 1], 5);
}

TEST_F(Sleep, AConstantStays) {
  const Buffer<std::uint8_t> constant = runtime->buffer<std::uint8_t>(8_MiB);
  device->fill(constant.overwrite(stream()).data(), std::byte{5}, 8_MiB, stream().handle());
  constant.freeze(stream());
  EXPECT_EQ(runtime->sleep({.otherwise = SleepAction::discard}), 0);
}

TEST_F(Sleep, ALocalityCheckKnowsOfIt) {
  const Allocation block = filled(4_MiB, 1);
  runtime->sleep();
  EXPECT_EQ(check_locality(block.data(), 1, stream()), Locality::asleep);
  runtime->wake();
  EXPECT_EQ(check_locality(block.data(), 1, stream()), Locality::local);
}

TEST_F(Sleep, ExportedMemoryStaysAndIsMentioned) {
  const Allocation shared = filled(8_MiB, 1);
  const Allocation own = filled(4_MiB, 2);
  device->export_page(shared.data());
  EXPECT_EQ(runtime->sleep(), 4_MiB);
  EXPECT_THAT(diagnostics.messages, ElementsAre(HasSubstr("8.00 MiB on simulator:0 stays awake")));
}

TEST_F(Sleep, AWokenBlocksLargePagesStrandNothingOnceItIsFreed) {
  Allocation block = filled(120_MiB, 1);
  runtime->sleep();
  runtime->wake();
  block.reset();
  const Allocation survivor = filled(2_MiB, 2);
  EXPECT_NO_THROW(filled(124_MiB, 3));
}

// Only a large device has pages of several sizes.
TEST_F(Relocating, AGraphsSmallPagesServeSeveralStreamsAfterASleep) {
  open({}, {.capacity = 16_GiB});
  device->begin_capture(stream().handle());
  std::vector<Allocation> scratch(8);
  for (Allocation& block : scratch) block = filled(1_MiB, 1);
  scratch.clear();
  const GraphId graph = device->end_capture(stream().handle());
  runtime->sleep();
  runtime->wake();
  device->destroy_graph(graph);

  Allocation small = filled(1_KiB, 2);
  EXPECT_EQ(runtime->sleep(), 2_MiB);
  const Stream other = runtime->make_stream();
  write(other, runtime->allocate(1_KiB, other));
  small.reset();
  runtime->trim();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Relocating, SegmentsCannotSleep) {
  EXPECT_THROW(open({.backing = Backing::segments}).sleep(), InvalidInput);
  EXPECT_EQ(runtime->wake(), 0);
}

}  // namespace
}  // namespace tidemark::test
