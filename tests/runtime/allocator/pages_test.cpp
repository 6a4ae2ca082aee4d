// Pages of several sizes, and blocks that are stitched together from holes.

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

class Pages : public Simulated {
 protected:
  struct Step {
    Allocation kept;
    Allocation stitched;
  };

  /// Leaves a hole of 100 MiB below a live block, with a kernel in flight in it, and asks for twice as much.
  Step step(const Stream& stream) {
    Allocation hole = busy(100_MiB, stream);
    Allocation kept = busy(50_MiB, stream);
    hole.reset();
    return {std::move(kept), busy(200_MiB, stream)};
  }

  /// Leaves `count` holes of 30 MiB, each below a live block of 2 MiB, which it returns.
  std::vector<Allocation> riddle(std::size_t count, const Stream& stream) {
    std::vector<Allocation> holes;
    std::vector<Allocation> kept;
    while (kept.size() < count) {
      holes.push_back(busy(30_MiB, stream));
      kept.push_back(busy(2_MiB, stream));
    }
    return kept;
  }
};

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

TEST_F(Pages, AHoleThatIsTooSmallBecomesPartOfTheBlockWithNoWait) {
  Runtime& runtime = start();
  const Step blocks = step(runtime.make_stream());
  EXPECT_EQ(usage(), (Ledger{.reserved = 250_MiB, .requested = 250_MiB}));
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Pages, ALoopStitchesOnceAndThenMakesNoDriverCall) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const void* first = step(stream).stitched.data();
  const std::size_t calls = device->calls();
  for (int round = 0; round < 3; ++round) EXPECT_EQ(step(stream).stitched.data(), first);
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(runtime.stats().peak_reserved, 250_MiB);
}

TEST_F(Pages, AtTheLimitALoopStitchesAHugeBlockFromManyHolesAndMovesNoPage) {
  Runtime& runtime = start({.limit = 640_MiB});
  const Stream stream = runtime.make_stream();
  const auto turn = [&] {
    const std::vector<Allocation> kept = riddle(20, stream);
    busy(600_MiB, stream).reset();
  };
  turn();
  const std::size_t calls = device->calls();
  for (int round = 0; round < 3; ++round) turn();
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(device->page_counts().mapped_again, 300);
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Pages, HugeBlocksOfManySizesLeaveACaptureRoomToAllocate) {
  Runtime& runtime = start({.limit = 640_MiB});
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(20, stream);
  for (const std::size_t bytes : {400_MiB, 410_MiB, 420_MiB}) busy(bytes, stream).reset();
  stream.synchronize();

  const GraphMemory memory = runtime.make_graph_memory();
  const CaptureScope scope = memory.capture(stream);
  device->begin_capture(stream.handle());
  EXPECT_NO_THROW(busy(100_MiB, stream).reset());
  device->end_capture(stream.handle());
}

TEST_F(Pages, AHugeBlockThatLacksLittleHasThatMovedUnderIt) {
  Runtime& runtime = start({.limit = 640_MiB});
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(4, stream);
  busy(512_MiB, stream).reset();
  const Allocation block = busy(600_MiB, stream);
  EXPECT_EQ(runtime.stats().remapped_pages, 44);
  EXPECT_EQ(device->page_counts().mapped_again, 0);
}

TEST_F(Pages, BothAddressesOfAStitchedPageAreNeverLiveAtOnce) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  Step blocks = step(stream);
  blocks.stitched.reset();
  const Allocation in_the_hole = busy(100_MiB, stream);
  const Allocation again = busy(200_MiB, stream);
  EXPECT_EQ(usage(), (Ledger{.reserved = 350_MiB, .requested = 350_MiB}));
}

TEST_F(Pages, AnotherStreamFollowsTheStitchedBlocksWorkIntoItsHoles) {
  Runtime& runtime = start({.limit = 250_MiB});
  const Stream stream = runtime.make_stream();
  const Stream reader = runtime.make_stream();
  Step blocks = step(stream);
  follow(reader, stream);
  runtime.use_on(blocks.stitched.data(), reader);
  write(reader, blocks.stitched);
  blocks.stitched.reset();
  EXPECT_EQ(usage().pending, 200_MiB);
  busy(100_MiB, runtime.make_stream()).reset();
  EXPECT_THAT(device->violations(), testing::IsEmpty());
}

TEST_F(Pages, AStitchedBlockThatAnotherStreamReadsComesBackWithNoNewAlias) {
  Runtime& runtime = start({.limit = 250_MiB});
  const Stream stream = runtime.make_stream();
  const Stream reader = runtime.make_stream();
  Step blocks = step(stream);
  const std::size_t mapped_again = device->page_counts().mapped_again;
  for (int round = 0; round < 10; ++round) {
    follow(reader, stream);
    runtime.use_on(blocks.stitched.data(), reader);
    write(reader, blocks.stitched);
    blocks.stitched.reset();
    blocks.stitched = busy(200_MiB, stream);
  }
  EXPECT_EQ(device->page_counts().mapped_again, mapped_again);
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Pages, AGraphKeepsItsAliasAndTheHolesBehindIt) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const GraphMemory memory = runtime.make_graph_memory();
  GraphId graph{};
  {
    const CaptureScope scope = memory.capture(stream);
    device->begin_capture(stream.handle());
    step(stream);
    graph = device->end_capture(stream.handle());
  }
  ASSERT_GT(device->page_counts().mapped_again, 0);
  EXPECT_EQ(runtime.trim(), 0);
  const Step elsewhere = step(runtime.make_stream());
  device->launch_graph(graph, stream.handle());
  EXPECT_EQ(usage().pending, 250_MiB);
}

TEST_F(Pages, TrimTakesAnAliasAwayWithItsPages) {
  Runtime& runtime = start();
  step(runtime.make_stream());
  EXPECT_EQ(runtime.trim(), 250_MiB);
  EXPECT_THAT(device->leaks(), testing::Not(testing::Contains(testing::HasSubstr("mapping"))));
}

TEST_F(Pages, TheBorrowedHoleIsNoBlock) {
  Runtime& runtime = start();
  const Step blocks = step(runtime.make_stream());
  const Diagnostics diagnostics;
  EXPECT_FALSE(runtime.free_raw(blocks.kept.as<char>() - 100_MiB));
  EXPECT_THAT(diagnostics.messages, testing::SizeIs(1));
}

}  // namespace
}  // namespace tidemark::test
