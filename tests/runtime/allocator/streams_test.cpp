// Memory that passes between streams. The simulator runs no kernel unless forced, so every stream here is stalled.

#include <thread>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using Streams = Simulated;

TEST_F(Streams, AnIdleStreamsMemoryServesTheNext) {
  Runtime& runtime = start();
  std::vector<Stream> streams;
  for (int turn = 0; turn < 8; ++turn) {
    const Stream& stream = streams.emplace_back(runtime.make_stream());
    busy(100_MiB, stream);
    std::vector<Allocation> small(100);
    for (Allocation& block : small) block = busy(1_MiB, stream);
    small.clear();
    stream.synchronize();
  }
  EXPECT_EQ(runtime.stats().peak_reserved, 200_MiB);
}

TEST_F(Streams, AStreamThatIsPastTheFreeGivesWayThoughStillBusy) {
  Runtime& runtime = start();
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  const Allocation other = runtime.allocate(4_KiB, a);
  const void* freed = busy(4_MiB, a).data();

  const Allocation grown = busy(4_MiB, b);
  EXPECT_NE(grown.data(), freed);
  write(a, other);
  device->advance(a.handle(), 2);  // the first kernel, and the event that b's request left behind it
  EXPECT_EQ(busy(4_MiB, b).data(), freed);
  EXPECT_FALSE(device->is_idle(a.handle()));
}

TEST_F(Streams, AStreamWaitsForAnotherOnlyWhenTheLimitHasNoRoom) {
  Runtime& runtime = start({.limit = 600_MiB});
  for (int turn = 0; turn < 3; ++turn) busy(200_MiB, runtime.make_stream());
  EXPECT_EQ(usage().reserved, 600_MiB);
  EXPECT_EQ(device->stream_waits(), 0);

  busy(200_MiB, runtime.make_stream());
  EXPECT_EQ(device->stream_waits(), 1);
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Streams, ASmallBlockInFlightKeepsNoIdleMemoryFromOtherStreams) {
  Runtime& runtime = start({.limit = 200_MiB});
  const Stream first = runtime.make_stream();
  const Stream second = runtime.make_stream();
  runtime.allocate(200_MiB, first).reset();
  busy(2_MiB, second);
  busy(100_MiB, first);
  EXPECT_EQ(device->stream_waits() + device->host_waits(), 0);
}

TEST_F(Streams, WithWaitsOffTheLimitMakesTheHostWait) {
  Runtime& runtime = start({.limit = 400_MiB, .cross_stream_waits = false});
  busy(200_MiB, runtime.make_stream());
  busy(200_MiB, runtime.make_stream());
  EXPECT_EQ(usage().reserved, 400_MiB);
  EXPECT_EQ(device->host_waits(), 0);

  busy(200_MiB, runtime.make_stream());
  EXPECT_EQ(device->host_waits(), 1);
}

TEST_F(Streams, AMergedBlockKeepsEveryDependency) {
  Runtime& runtime = start({.limit = 30_MiB});
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  const Stream c = runtime.make_stream();
  Allocation first = busy(10_MiB, a);
  Allocation second = busy(20_MiB, b);
  const void* address = first.data();
  first.reset();
  second.reset();

  // B absorbs A's block and never touches it, so only the allocator's own wait orders C's write after A's kernel.
  EXPECT_EQ(runtime.allocate(30_MiB, b).data(), address);
  EXPECT_EQ(busy(30_MiB, c).data(), address);
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Streams, AtTheLimitBlocksUsedElsewhereComeBackWithoutBlockingTheHost) {
  Runtime& runtime = start({.limit = 64_MiB});
  const Stream home = runtime.make_stream();
  const Stream side = runtime.make_stream();
  for (const std::size_t bytes : {10_MiB, 512_KiB}) {
    const std::size_t waits = device->host_waits();
    for (int round = 0; round < 1000; ++round) {
      const Allocation block = busy(bytes, home);
      follow(side, home);
      runtime.use_on(block.data(), side);
      write(side, block);
    }
    EXPECT_EQ(device->host_waits(), waits);
    runtime.trim();
  }
}

TEST_F(Streams, UseElsewhereCoversWorkQueuedUntilTheFree) {
  Runtime& runtime = start({.limit = 4_MiB});
  const Stream home = runtime.make_stream();
  const Stream side = runtime.make_stream();
  Allocation block = runtime.allocate(4_MiB, home);
  const void* address = block.data();
  runtime.use_on(address, side);
  side.synchronize();
  write(side, block);
  block.reset();
  EXPECT_EQ(busy(4_MiB, home).data(), address);
}

TEST_F(Streams, WhatIsLeftOfABlockUsedElsewhereStillFollowsThatUse) {
  Runtime& runtime = start({.limit = 10_MiB});
  const Stream home = runtime.make_stream();
  const Stream side = runtime.make_stream();
  const Stream third = runtime.make_stream();
  Allocation block = runtime.allocate(8_MiB, home);
  char* const address = block.as<char>();
  runtime.use_on(address, side);
  write(side, block);
  busy(2_MiB, home).reset();
  block.reset();

  // This leaves an event on the home stream that is later than the free, but earlier than its wait for the side stream.
  const Allocation spare = busy(2_MiB, third);
  const Allocation half = runtime.allocate(4_MiB, home);
  ASSERT_EQ(half.data(), address);
  EXPECT_EQ(busy(4_MiB, third).data(), address + 4_MiB);
  EXPECT_THAT(device->violations(), testing::IsEmpty());
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Streams, ADestroyedStreamsHandleDoesNotInheritItsMemory) {
  Runtime& runtime = start();
  const auto check = [&](auto wrap) {
    const StreamHandle dead = device->create_stream();
    Allocation small;
    Allocation large;
    {
      const Stream stream = wrap(dead);
      small = busy(4_KiB, stream);
      large = busy(4_MiB, stream);
    }
    device->destroy_stream(dead);
    const std::vector<const void*> in_flight{small.data(), large.data()};
    small.reset();
    large.reset();

    const Stream successor = runtime.make_stream();
    ASSERT_EQ(successor.handle(), dead);
    EXPECT_THAT(in_flight, testing::Not(testing::Contains(busy(4_KiB, wrap(dead)).data())));
    EXPECT_THAT(in_flight, testing::Not(testing::Contains(busy(4_MiB, wrap(dead)).data())));
    runtime.trim();
    EXPECT_EQ(usage().reserved, 0);
  };
  check([&](StreamHandle handle) { return runtime.borrow_stream(handle); });
  check([&](StreamHandle handle) { return runtime.bare_stream(handle); });
}

TEST_F(Streams, ABlockMayOutliveTheWrapperOfAStreamThatLivesOn) {
  Runtime& runtime = start({.limit = 8_MiB});
  const StreamHandle handle = device->create_stream();
  Allocation block = runtime.allocate(8_MiB, runtime.borrow_stream(handle));
  const Stream other = runtime.make_stream();  // it takes over the wrapper's timeline
  device->launch(handle, block.data(), block.size());
  const void* address = block.data();
  block.reset();

  block = busy(8_MiB, other);
  EXPECT_EQ(block.data(), address);
  other.synchronize();
  runtime.use_on(block.data(), runtime.borrow_stream(handle));
  device->launch(handle, block.data(), block.size());
  block.reset();
  EXPECT_EQ(runtime.trim(), 8_MiB);
  device->destroy_stream(handle);
}

TEST_F(Streams, StreamsComeAndGoWithoutEnd) {
  Runtime& runtime = start();
  for (int round = 0; round < 20'000; ++round) {
    const Stream stream = runtime.make_stream();
    busy(4_KiB, stream);
    stream.synchronize();
  }
  EXPECT_EQ(runtime.stats().peak_reserved, 2_MiB);
}

TEST_F(Streams, ThreadsOnThePerThreadStreamNeverShareABlockInFlight) {
  Runtime& runtime = start();
  const Stream stream = runtime.borrow_stream(StreamHandle::per_thread);
  std::vector<void*> addresses;
  for (int thread = 0; thread < 2; ++thread) {
    std::jthread{[&] {
      addresses.insert(addresses.end(), {busy(4_KiB, stream).data(), busy(4_MiB, stream).data()});
    }}.join();
  }
  EXPECT_NE(addresses[0], addresses[2]);
  EXPECT_NE(addresses[1], addresses[3]);

  runtime.trim();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Streams, SmallBlocksFitInAnotherStreamsPagesWhenThereAreNoMore) {
  Runtime& runtime = start({.limit = 2_MiB});
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  const Allocation pin = busy(512, a);
  const void* freed = busy(1_MiB, a).data();

  EXPECT_EQ(busy(1_MiB, b).data(), freed);
  EXPECT_EQ(busy(1_MiB, a).data(), freed);
}

TEST_F(Streams, AnIdleStreamLendsRoomBeforeABusyOneIsWaitedFor) {
  Runtime& runtime = start({.limit = 4_MiB});
  const Allocation in_flight = busy(512, runtime.make_stream());
  const Allocation idle = runtime.allocate(512, runtime.make_stream());
  busy(512, runtime.make_stream());
  EXPECT_EQ(device->host_waits(), 0);
}

}  // namespace
}  // namespace tidemark::test
