// Pages of several sizes.

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using Pages = Simulated;

TEST_F(Pages, ALargeBlockGetsLargePagesButNoMoreMemory) {
  Runtime& runtime = start({}, {.capacity = 64_GiB});
  const Stream stream = runtime.make_stream();
  const std::size_t calls = device->calls();
  const Allocation block = busy(1_GiB + 1, stream);
  EXPECT_EQ(usage().reserved, 1_GiB + 2_MiB);
  EXPECT_EQ(device->calls() - calls, 32 + 1 + 1) << "32 pages of 32 MiB, one of 2 MiB, and one mapping";

  const Allocation beyond_the_budget = busy(1_GiB, stream);
  EXPECT_EQ(device->page_counts().large, 32);
}

TEST_F(Pages, ALoopThatTrimsGetsLargePagesOnlyWithRoomToSpare) {
  Runtime& runtime = start({}, {.capacity = 64_GiB});
  const Stream stream = runtime.make_stream();
  const auto calls_in_a_turn = [&](std::size_t bytes) {
    const std::size_t before = device->calls();
    busy(bytes, stream);
    runtime.trim();
    return device->calls() - before;
  };
  EXPECT_GT(calls_in_a_turn(4_GiB), 3000);
  EXPECT_GT(calls_in_a_turn(4_GiB), 3000) << "one trim is no loop";
  EXPECT_LT(calls_in_a_turn(4_GiB), 100);

  const std::size_t calls = device->calls();
  std::vector<Allocation> layers;
  while (layers.size() < 256) layers.push_back(runtime.allocate(16_MiB, stream));
  EXPECT_LT(device->calls() - calls, 100) << "it grows back a little ahead of need";
  EXPECT_EQ(usage().reserved, 4_GiB);
  layers.clear();

  calls_in_a_turn(64_GiB);
  calls_in_a_turn(4_GiB);
  EXPECT_GT(calls_in_a_turn(4_GiB), 3000);
}

TEST_F(Pages, ALiveBlockKeepsOnlyThePagesThatItTouches) {
  Runtime& runtime = start({}, {.capacity = 64_GiB});
  const Stream stream = runtime.make_stream();
  busy(1_GiB, stream).reset();
  const Allocation block = busy(33_MiB, stream);
  runtime.trim();
  EXPECT_EQ(usage().reserved, 64_MiB);
}

TEST_F(Pages, PagesStaySmallOnADeviceThatAnotherProcessHasMostlyFilled) {
  device = std::make_shared<Simulator>(Simulator::Options{.capacity = 64_GiB});
  device->occupy(63_GiB);
  Runtime runtime{device, {}};
  const Stream stream = runtime.make_stream();
  runtime.allocate(1_GiB, stream).reset();
  std::vector<Allocation> blocks(512);
  for (Allocation& block : blocks) block = runtime.allocate(2_MiB, stream);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    if (block % 16 != 0) blocks[block].reset();
  }
  EXPECT_NO_THROW(runtime.allocate(1_GiB - 64_MiB, stream).reset());
}

TEST_F(Pages, LargePagesAreExchangedForSmallOnesWithinTheLimit) {
  Runtime& runtime = start({.limit = 16_GiB}, {.capacity = 16_GiB});
  const Stream stream = runtime.make_stream();
  busy(16_GiB, stream).reset();
  const Allocation small = busy(1, stream);
  const Allocation rest = busy(16_GiB - 2_MiB, stream);
  EXPECT_EQ(runtime.stats().peak_reserved, 16_GiB);
}

TEST_F(Pages, AnExchangeOfPagesDoesNotPassTheLimitEvenForAMoment) {
  Runtime& runtime = start({.limit = 16_GiB}, {.capacity = 64_GiB});
  const Stream stream = runtime.make_stream();
  busy(16_GiB, stream).reset();
  ASSERT_GT(device->page_counts().large, 0);
  const Allocation small = busy(1, stream);
  EXPECT_EQ(device->peak_bytes(), 16_GiB);
}

}  // namespace
}  // namespace tidemark::test
