// Blocks that are stitched together from holes.

#include <array>
#include <random>

#include "tidemark/call_stats.hpp"
#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

class Stitching : public Simulated {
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

TEST_F(Stitching, AHoleThatIsTooSmallBecomesPartOfTheBlockWithNoWait) {
  Runtime& runtime = start();
  const Step blocks = step(runtime.make_stream());
  EXPECT_EQ(usage(), (Ledger{.reserved = 250_MiB, .requested = 250_MiB}));
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Stitching, ALoopStitchesOnceAndThenMakesNoDriverCall) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const void* first = step(stream).stitched.data();
  const std::size_t calls = device->calls();
  for (int round = 0; round < 3; ++round) EXPECT_EQ(step(stream).stitched.data(), first);
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(runtime.stats().peak_reserved, 250_MiB);
}

TEST_F(Stitching, AtTheLimitALoopStitchesAHugeBlockFromManyHolesAndMovesNoPage) {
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

TEST_F(Stitching, HugeBlocksOfManySizesLeaveACaptureRoomToAllocate) {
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

TEST_F(Stitching, AHugeBlockThatLacksLittleHasThatMovedUnderIt) {
  Runtime& runtime = start({.limit = 640_MiB});
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(1, stream);
  busy(608_MiB, stream).reset();
  const Allocation block = busy(630_MiB, stream);
  EXPECT_EQ(runtime.stats().remapped_pages, 11);
  EXPECT_EQ(device->page_counts().mapped_again, 0);
}

TEST_F(Stitching, BothAddressesOfAStitchedPageAreNeverLiveAtOnce) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  Step blocks = step(stream);
  blocks.stitched.reset();
  const Allocation in_the_hole = busy(100_MiB, stream);
  const Allocation again = busy(200_MiB, stream);
  EXPECT_EQ(usage(), (Ledger{.reserved = 350_MiB, .requested = 350_MiB}));
}

TEST_F(Stitching, AnotherStreamFollowsTheStitchedBlocksWorkIntoItsHoles) {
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

TEST_F(Stitching, AStitchedBlockThatAnotherStreamReadsComesBackWithNoNewAlias) {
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

TEST_F(Stitching, AGraphKeepsItsAliasAndTheHolesBehindIt) {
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

TEST_F(Stitching, TrimTakesAnAliasAwayWithItsPages) {
  Runtime& runtime = start();
  step(runtime.make_stream());
  EXPECT_EQ(runtime.trim(), 250_MiB);
  EXPECT_THAT(device->leaks(), testing::Not(testing::Contains(testing::HasSubstr("mapping"))));
}

TEST_F(Stitching, TheBorrowedHoleIsNoBlock) {
  Runtime& runtime = start();
  const Step blocks = step(runtime.make_stream());
  const Diagnostics diagnostics;
  EXPECT_FALSE(runtime.free_raw(blocks.kept.as<char>() - 100_MiB));
  EXPECT_THAT(diagnostics.messages, testing::SizeIs(1));
}

TEST_F(Stitching, AnAliasServesSmallerBlocksSideBySide) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(10, stream);
  const char* whole = busy(300_MiB, stream).as<char>();
  const std::size_t calls = device->calls();

  const Allocation first = busy(100_MiB, stream);
  const Allocation second = busy(170_MiB, stream);
  EXPECT_EQ(first.data(), whole);
  EXPECT_EQ(second.data(), whole + 100_MiB);
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(usage(), (Ledger{.reserved = 320_MiB, .requested = 290_MiB, .cached = 30_MiB}));
}

TEST_F(Stitching, TrimTakesTheIdlePartOfAnAliasFromBesideALiveBlock) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(10, stream);
  busy(300_MiB, stream).reset();
  const Allocation block = busy(100_MiB, stream);
  EXPECT_EQ(runtime.trim(), 200_MiB);
  write(stream, block);
  const Allocation later = busy(200_MiB, stream);
  stream.synchronize();
  EXPECT_EQ(usage(), (Ledger{.reserved = 320_MiB, .requested = 320_MiB}));
}

TEST_F(Stitching, NoBlockRunsFromOneAliasIntoAnotherOfTheSamePages) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const std::vector<Allocation> kept = riddle(4, stream);
  for (const std::size_t bytes : {60_MiB, 120_MiB}) busy(bytes, stream).reset();
  const Allocation block = busy(180_MiB, stream);
  EXPECT_EQ(usage(), (Ledger{.reserved = 188_MiB, .requested = 188_MiB}));
}

TEST_F(Stitching, ABlockThatKeepsGrowingAtTheLimitSpendsTheCreditOnlyOnce) {
  Runtime& runtime = start({.limit = 640_MiB});
  const Stream stream = runtime.make_stream();
  std::size_t moved = 0;
  for (int round = 0; round < 8; ++round) {
    const std::vector<Allocation> kept = riddle(4, stream);
    Allocation block;
    for (std::size_t bytes = 40_MiB; bytes <= 310_MiB; bytes += 2_MiB) {
      block = busy(bytes, stream);
      stream.synchronize();
    }
    moved += runtime.trim();
  }
  const std::size_t aliased = device->page_counts().mapped_again * 2_MiB;
  moved += runtime.stats().remapped_pages * 2_MiB - aliased;
  EXPECT_GT(aliased, 32 * 640_MiB);
  EXPECT_LE(aliased, 32 * 640_MiB + moved);
}

/// Blocks of up to three quarters of the peak, which come and go in no order.
TEST(StitchingOnTheHost, ALoopOverHugeBlocksStaysNearItsPeakAndSettles) {
  for (unsigned seed = 0; seed < 3; ++seed) {
    Runtime runtime{make_host_device(80_GiB), {}};
    const Stream stream = runtime.make_stream();
    const auto turn = [&] {
      std::mt19937 random{seed};
      std::vector<Allocation> live;
      for (int count = 0; count < 60; ++count) {
        const std::size_t bytes = 16_MiB * (1 + random() % (count % 4 == 0 ? 768 : 64));
        while (runtime.stats().bytes.requested + bytes > 16_GiB) {
          live.erase(live.begin() + static_cast<std::ptrdiff_t>(random() % live.size()));
        }
        live.push_back(runtime.allocate(bytes, stream));
      }
    };
    // A turn that finds the heap larger than the last one did may place its blocks differently.
    for (int round = 0; round < 3; ++round) turn();
    const std::uint64_t calls = calls_on_this_thread(CallKind::driver);
    turn();
    EXPECT_EQ(calls_on_this_thread(CallKind::driver), calls) << "with seed " << seed;
    EXPECT_LE(runtime.stats().peak_reserved, runtime.stats().peak_requested / 100 * 115) << "with seed " << seed;
  }
}

TEST(StitchingOnTheHost, ALoopOnSeveralStreamsStaysNearItsPeakAndSettles) {
  Runtime runtime{make_host_device(80_GiB), {}};
  const std::array streams{runtime.make_stream(), runtime.make_stream(), runtime.make_stream()};
  const Allocation weights = runtime.allocate(1_GiB, streams[0]);
  const auto turn = [&] {
    std::mt19937 random{1};
    std::vector<Allocation> live;
    for (int count = 0; count < 1200; ++count) {
      if (live.size() == 12) live.erase(live.begin() + static_cast<std::ptrdiff_t>(random() % live.size()));
      const std::size_t bytes = 32_MiB * (1 + random() % 16);
      live.push_back(runtime.allocate(bytes, streams.at(random() % streams.size())));
    }
  };
  for (int round = 0; round < 4; ++round) turn();
  const PoolStats settled = runtime.stats();
  for (int round = 0; round < 3; ++round) turn();
  EXPECT_EQ(runtime.stats().remapped_pages, settled.remapped_pages);
  EXPECT_EQ(runtime.stats().peak_reserved, settled.peak_reserved);
  EXPECT_LE(runtime.stats().peak_reserved, runtime.stats().peak_requested / 100 * 105);
}

}  // namespace
}  // namespace tidemark::test
