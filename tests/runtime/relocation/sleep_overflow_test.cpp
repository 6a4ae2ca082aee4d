// Sleep and wake where overflow is allowed.

#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Relocating, AWakeMayOverflowOtherMemory) {
  open({.limit = 64_MiB, .overflow = 64_MiB});
  const Allocation sleeper = filled(40_MiB, 1);
  runtime->sleep();
  const Allocation other = filled(40_MiB, 2);
  runtime->wake();
  EXPECT_EQ(on_host(other), 16_MiB);
  EXPECT_TRUE(holds(sleeper, 1) && holds(other, 2));

  runtime->advise(sleeper.data(), Advice::cold);
  runtime->set_limit(60_MiB);
  EXPECT_EQ(on_host(sleeper), 8_MiB) << "a woken block moves in parts too";
}

TEST_F(Relocating, SleepersBeyondTheLimitWakeOnTheHostTheColdestFirst) {
  open({.limit = 64_MiB, .overflow = 24_MiB});
  const Allocation cold = filled(30_MiB, 1);
  const Allocation warm = filled(20_MiB, 2);
  const Allocation small = filled(1_KiB, 3);
  runtime->advise(cold.data(), Advice::cold);
  runtime->sleep();
  runtime->set_limit(32_MiB);
  EXPECT_EQ(runtime->wake(), 52_MiB);
  EXPECT_EQ(on_device(), 32_MiB);
  EXPECT_EQ(on_host(cold), 20_MiB);
  EXPECT_EQ(residency().moved_to_host, 20_MiB);
  EXPECT_THAT(diagnostics.messages, ElementsAre(HasSubstr("goes to the host")));
  EXPECT_TRUE(holds(cold, 1) && holds(warm, 2) && holds(small, 3));

  runtime->set_limit(64_MiB);
  EXPECT_EQ(residency().overflowed, 0);
  EXPECT_TRUE(holds(cold, 1));
}

TEST_F(Relocating, AWakeOverflowsWhenAnotherProcessHasTakenTheDevice) {
  open({.overflow = 128_MiB});
  const Allocation sleeper = filled(60_MiB, 1);
  runtime->sleep();
  device->occupy(1_GiB - 30_MiB);
  runtime->wake();
  EXPECT_GE(on_host(sleeper), 30_MiB);
  EXPECT_TRUE(holds(sleeper, 1));
}

TEST_F(Relocating, AWakeThatCannotFitMovesNothing) {
  open({.limit = 64_MiB, .overflow = 16_MiB});
  const Allocation sleeper = filled(40_MiB, 1);
  runtime->sleep();
  runtime->set_limit(32_MiB);
  const Allocation other = filled(20_MiB, 2);
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->wake(); }), HasSubstr("raise TIDEMARK_OVERFLOW"));
  EXPECT_EQ(residency().moved_to_host, 0);
  EXPECT_EQ(residency().asleep, 40_MiB);
  EXPECT_EQ(runtime->stats().ooms, 1);
}

TEST_F(Relocating, AWakeMovesWhatItCanBeforeItsOwnBlocksOverflow) {
  open({.limit = 64_MiB, .overflow = 64_MiB});
  const Allocation sleeper = filled(40_MiB, 1);
  runtime->sleep();
  runtime->set_limit(38_MiB);
  const Allocation other = filled(30_MiB, 2);
  runtime->wake();
  EXPECT_EQ(on_host(other), 30_MiB);
  EXPECT_EQ(on_host(sleeper), 2_MiB);
}

TEST_F(Relocating, AGraphsScratchMemoryIsTheLastToWakeOnTheHost) {
  open({.limit = 64_MiB, .overflow = 64_MiB});
  const Allocation idle = filled(30_MiB, 1);
  device->begin_capture(stream().handle());
  filled(20_MiB, 2);
  const GraphId graph = device->end_capture(stream().handle());
  runtime->sleep();
  runtime->set_limit(34_MiB);
  runtime->wake();
  EXPECT_EQ(on_host(idle), 16_MiB);
  device->destroy_graph(graph);
}

TEST_F(Relocating, ModelsThatEachNeedAllTheOverflowTakeTurns) {
  open({.limit = 32_MiB, .overflow = 32_MiB});
  const Allocation first = filled(64_MiB, 1, "first");
  EXPECT_EQ(runtime->sleep(), 64_MiB);
  EXPECT_EQ(residency().overflowed, 0);
  const Allocation second = filled(64_MiB, 2, "second");
  runtime->sleep();
  runtime->wake({"first"});
  EXPECT_TRUE(holds(first, 1));
  runtime->sleep();
  runtime->wake({"second"});
  EXPECT_TRUE(holds(second, 2));
}

TEST_F(Relocating, OverflowedPagesStayIfTheHostHasNoRoomForTheirCopies) {
  open({.limit = 64_MiB, .host_limit = 100_MiB, .overflow = 64_MiB});
  const Allocation block = filled(84_MiB, 1);
  EXPECT_EQ(runtime->sleep(), 64_MiB);
  runtime->set_limit(70_MiB);
  EXPECT_EQ(on_device(), 0);
  runtime->wake();
  EXPECT_TRUE(holds(block, 1));
}

TEST_F(Relocating, BlocksThatASleepLeavesOnTheHostStayThereUntilTheyAreWoken) {
  open({.limit = 64_MiB, .host_limit = 100_MiB, .overflow = 64_MiB});
  std::vector<Allocation> blocks;
  while (blocks.size() < 21) blocks.push_back(filled(4_MiB, 1, "weights"));
  const Allocation cache = filled(2_MiB, 2, "cache");
  runtime->sleep();
  const std::size_t parked = residency().overflowed;
  ASSERT_GT(parked, 0);

  // A new limit brings back all that may come.
  runtime->trim();
  runtime->wake({"cache"});
  runtime->set_limit(128_MiB);
  EXPECT_EQ(residency().overflowed, parked);
  runtime->wake({"weights"});
  runtime->set_limit(130_MiB);
  EXPECT_EQ(residency().overflowed, 0);
  for (const Allocation& block : blocks) EXPECT_TRUE(holds(block, 1));
}

TEST_F(Relocating, ASleepGivesBackTheHostPagesThatItEmpties) {
  open({.limit = 64_MiB, .overflow = 64_MiB});
  const Allocation block = filled(84_MiB, 1);
  runtime->sleep({.otherwise = SleepAction::discard});
  EXPECT_THAT(device->leaks(), testing::Each(testing::Not(HasSubstr("page"))));
}

TEST_F(Relocating, OverflowComesBackWhileOthersSleep) {
  open({.limit = 64_MiB, .overflow = 64_MiB});
  const Allocation sleeper = filled(40_MiB, 1);
  runtime->sleep();
  const Allocation active = filled(40_MiB, 2);
  runtime->set_limit(16_MiB);
  runtime->set_limit(64_MiB);
  EXPECT_EQ(on_host(active), 0);
}

}  // namespace
}  // namespace tidemark::test
