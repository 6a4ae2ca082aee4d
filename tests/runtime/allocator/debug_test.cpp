#include "runtime/allocator/simulated.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

class Debug : public Simulated {
 protected:
  /// Whether the simulator's checker objects to a kernel on these bytes.
  bool is_caught(const Stream& stream, const void* start, std::size_t bytes) {
    device->launch(stream.handle(), start, bytes);
    const std::vector<std::string> found = device->take_violations();
    EXPECT_THAT(found, testing::Each(testing::HasSubstr("out of bounds")));
    return !found.empty();
  }
};

TEST_F(Debug, OneByteBeyondEitherEndIsCaughtEvenBetweenNeighbours) {
  Runtime& runtime = start({.debug = true});
  const Stream stream = runtime.make_stream();
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pinned, MemoryKind::managed}) {
    for (const std::size_t bytes : {std::size_t{1}, std::size_t{512}, std::size_t{1000}, 1_MiB, 6_MiB}) {
      const Allocation before = runtime.allocate(bytes, stream, {.kind = kind});
      const Allocation block = runtime.allocate(bytes, stream, {.kind = kind});
      const Allocation after = runtime.allocate(bytes, stream, {.kind = kind});
      EXPECT_FALSE(is_caught(stream, block.data(), bytes));
      EXPECT_TRUE(is_caught(stream, block.as<char>() + bytes, 1));
      EXPECT_TRUE(is_caught(stream, block.as<char>() + bytes + 4_KiB - 1, 1));
      if (bytes < 1_MiB) {
        EXPECT_TRUE(is_caught(stream, block.as<char>() - 1, 1));
      }
    }
  }
}

TEST_F(Debug, RedZonesCountAsPadding) {
  Runtime& runtime = start({.debug = true});
  const Allocation block = runtime.allocate(1000, runtime.make_stream());
  EXPECT_EQ(usage().requested, 1000);
  EXPECT_EQ(usage().padding, 24 + 4_KiB);
}

TEST_F(Debug, AUseAfterFreeIsCaughtThoughTheSameSizeIsAskedForAgain) {
  Runtime& runtime = start({.debug = true});
  const Stream stream = runtime.make_stream();
  const void* freed = busy(1_MiB, stream).data();
  for (int round = 0; round < 200; ++round) {
    stream.synchronize();
    const Allocation next = busy(1_MiB, stream);
    ASSERT_TRUE(is_caught(stream, freed, 1)) << round;
  }
}

TEST_F(Debug, ABlockDoesNotCountTowardsItsOwnQuarantine) {
  Runtime& runtime = start({.debug = true});
  const Stream stream = runtime.make_stream();
  const void* freed = runtime.allocate(300_MiB, stream).data();
  runtime.allocate(1, stream).reset();
  const Allocation next = runtime.allocate(300_MiB, stream);
  EXPECT_TRUE(is_caught(stream, freed, 1));
}

TEST_F(Debug, TheQuarantineIsBoundedAndGivesWayToTheLimitAndToTrim) {
  for (const std::size_t limit : {1_GiB, 32_MiB}) {
    Runtime& runtime = start({.limit = limit, .debug = true});
    const Stream stream = runtime.make_stream();
    for (int round = 0; round < 100; ++round) {
      busy(15_MiB, stream).reset();
      stream.synchronize();
    }
    EXPECT_LE(runtime.stats().peak_reserved, 256_MiB + 3 * 16_MiB);
    runtime.trim();
    EXPECT_EQ(usage(), Ledger{});
  }
}

TEST_F(Debug, AGraphMayUseTheTemporariesThatItsCaptureFreed) {
  Runtime& runtime = start({.debug = true});
  const Stream stream = runtime.make_stream();
  const GraphMemory memory = runtime.make_graph_memory();
  GraphId graph{};
  {
    const CaptureScope scope = memory.capture(stream);
    device->begin_capture(stream.handle());
    for (const std::size_t bytes : {1_KiB, 3_KiB, 2_KiB}) busy(bytes, stream).reset();
    graph = device->end_capture(stream.handle());
  }
  device->launch_graph(graph, stream.handle());
  EXPECT_THAT(device->violations(), testing::IsEmpty());
}

TEST_F(Debug, TheVariableSwitchesItOnAndPagesAreRefused) {
  const ScopedVariable debug{"TIDEMARK_DEBUG", "on"};
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  EXPECT_TRUE(is_caught(stream, runtime.allocate(512, stream).data(), 513));
  EXPECT_EQ(message_of<InvalidInput>([&] { return Runtime{device, {.backing = Backing::pages}}; }),
            "backing: TIDEMARK_DEBUG needs segments, as compute-sanitizer sees blocks only in those");
}

}  // namespace
}  // namespace tidemark::test
