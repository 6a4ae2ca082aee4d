// What one stream sees: sizes, alignment, the ledger, peaks, and misuse.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <random>
#include <thread>
#include <vector>

#include "tidemark/call_stats.hpp"
#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Blocks = Simulated;

CallStats figures_of(std::string_view call) {
  const std::vector<CallStats> calls = call_stats();
  const auto found = std::ranges::find(calls, call, &CallStats::name);
  return found != calls.end() ? *found : CallStats{};
}

TEST(Calls, OneThreadsCountLeavesOutTheOthers) {
  const std::shared_ptr<Device> device = make_host_device(64_MiB);
  const std::uint64_t before = calls_on_this_thread(CallKind::driver);
  std::jthread{[&] { device->free_bytes(); }}.join();
  device->free_bytes();
  EXPECT_EQ(calls_on_this_thread(CallKind::driver), before + 1);
}

TEST_F(Blocks, ZeroBytesIsNullAndCallsNoDriver) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const std::size_t calls = device->calls();

  EXPECT_EQ(runtime.allocate(0, stream).data(), nullptr);
  EXPECT_EQ(runtime.allocate_raw(0, stream), nullptr);
  runtime.use_on(nullptr, stream);
  EXPECT_TRUE(runtime.free_raw(nullptr));
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(runtime.stats().allocations, 0);
}

TEST_F(Blocks, TheLedgerSaysWhereEveryByteIs) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation small = runtime.allocate(100, stream);
  Allocation large = runtime.allocate(3_MiB + 1, stream);
  EXPECT_EQ(usage(),
            (Ledger{.reserved = 6_MiB, .requested = 3_MiB + 101, .padding = 412 + 511, .cached = 3_MiB - 1024}));

  runtime.use_on(large.data(), runtime.bare_stream(StreamHandle::process_default));
  large.reset();
  EXPECT_EQ(usage().pending, 3_MiB + 512);
  EXPECT_EQ(runtime.trim(), 4_MiB);
  EXPECT_EQ(usage(), (Ledger{.reserved = 2_MiB, .requested = 100, .padding = 412, .cached = 2_MiB - 512}));
}

TEST_F(Blocks, AWarmCallIsAHitAndCallsNoDriver) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  busy(4_KiB, stream);
  busy(40_MiB, stream);
  const std::size_t calls = device->calls();
  for (int round = 0; round < 10; ++round) {
    busy(4_KiB, stream);
    busy(40_MiB, stream);
  }
  EXPECT_EQ(device->calls(), calls);

  const PoolStats stats = runtime.stats();
  EXPECT_EQ(stats.allocations, 22);
  EXPECT_EQ(stats.frees, 22);
  EXPECT_EQ(stats.largest_hole, 40_MiB);
  EXPECT_THAT(stats.caches,
              ElementsAre(testing::FieldsAre("device_small", 10, 1), testing::FieldsAre("device_large", 10, 1)));
}

TEST_F(Blocks, EveryAlignmentUpToAPageHoldsInEveryPool) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  std::vector<Allocation> blocks;
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pinned}) {
    for (std::size_t alignment = 1; alignment <= 2_MiB; alignment *= 2) {
      for (const std::size_t bytes : {std::size_t{1}, 700_KiB + 1, 3_MiB + 1}) {
        blocks.push_back(runtime.allocate(bytes, stream, {.kind = kind, .alignment = alignment}));
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(blocks.back().data()) % std::max<std::size_t>(alignment, 512), 0);
        write(stream, blocks.back());
      }
    }
  }
  for (const std::size_t alignment : {std::size_t{0}, std::size_t{768}, 4_MiB}) {
    EXPECT_THAT(message_of<InvalidInput>([&] { return runtime.allocate(1, stream, {.alignment = alignment}); }),
                HasSubstr("alignment: " + std::to_string(alignment)));
  }
}

TEST_F(Blocks, AGranularityPadsTheBlockAndMustBeAPowerOfTwo) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation block = runtime.allocate(5_MiB, stream, {.granularity = 4_MiB});
  EXPECT_EQ(block.size(), 5_MiB);
  EXPECT_EQ(runtime.stats().bytes.padding, 3_MiB);
  for (const std::size_t granularity : {std::size_t{0}, std::size_t{768}, 128_GiB}) {
    EXPECT_THAT(message_of<InvalidInput>([&] { return runtime.allocate(1, stream, {.granularity = granularity}); }),
                testing::StartsWith("granularity: "));
  }
}

TEST_F(Blocks, ARepeatingLoopGetsTheSameAddresses) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Runtime& runtime = start();
    const Stream stream = runtime.make_stream();
    const Allocation weights = runtime.allocate(5_MiB, stream);
    const auto iteration = [&] {
      std::mt19937_64 random{seed};
      std::vector<Allocation> slots(60);
      std::vector<void*> addresses;
      for (int step = 0; step < 2000; ++step) {
        Allocation& slot = slots[random() % slots.size()];
        const std::size_t most = std::size_t{1} << (8 + random() % 17);
        slot = runtime.allocate(1 + random() % most, stream);
        addresses.push_back(slot.data());
      }
      return addresses;
    };

    iteration();
    const std::size_t calls = device->calls();
    const std::vector<void*> second = iteration();
    EXPECT_TRUE(iteration() == second) << "seed " << seed;
    EXPECT_EQ(device->calls(), calls) << "seed " << seed;
  }
}

TEST_F(Blocks, ThePeakIsExactOverManyStreams) {
  Runtime& runtime = start();
  std::vector<Stream> streams;
  while (streams.size() < 100) streams.push_back(runtime.make_stream());
  std::mt19937 random{1};
  std::vector<Allocation> blocks(300);
  std::size_t live = 0;
  std::size_t peak = 0;
  for (int step = 0; step < 5000; ++step) {
    Allocation& block = blocks[random() % blocks.size()];
    live -= block.size();
    block.reset();
    if (step % 1000 == 999) {
      runtime.reset_peaks();
      peak = live;
    }
    if (random() % 4 == 0) continue;
    block = runtime.allocate(1 + random() % (random() % 50 == 0 ? 2_MiB : 100_KiB), streams[random() % streams.size()]);
    peak = std::max(peak, live += block.size());
    if (step % 7 == 0) {
      ASSERT_EQ(runtime.stats().peak_requested, peak) << step;
    }
  }
}

TEST_F(Blocks, PeaksAreExactAndStartAgainWhenReset) {
  Runtime& runtime = start();
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  const Allocation kept = runtime.allocate(1000, a);
  {
    const Allocation small = runtime.allocate(3000, b);
    const Allocation large = runtime.allocate(8_MiB, a);
  }
  EXPECT_EQ(runtime.stats().peak_requested, 8_MiB + 4000);
  EXPECT_EQ(runtime.stats().peak_reserved, 12_MiB);

  runtime.trim();
  runtime.reset_peaks();
  busy(7, a);
  EXPECT_EQ(runtime.stats().peak_requested, 1007);
  EXPECT_EQ(runtime.stats().peak_reserved, 2_MiB);
}

TEST_F(Blocks, ABadFreeIsReportedAndChangesNothing) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::pinned}) {
    for (const std::size_t bytes : {4_KiB, 4_MiB}) {
      const Allocation live = runtime.allocate(bytes, stream, {.kind = kind});
      void* freed = runtime.allocate_raw(bytes, stream, {.kind = kind});
      ASSERT_TRUE(runtime.free_raw(freed));
      const Ledger before = usage(kind);
      const std::uint64_t errors = figures_of("free").errors;
      int foreign = 0;

      Diagnostics diagnostics;  // NOLINT(misc-const-correctness): its handler writes to it
      EXPECT_FALSE(runtime.free_raw(freed));
      EXPECT_FALSE(runtime.free_raw(live.as<char>() + 1));
      EXPECT_FALSE(runtime.free_raw(&foreign));
      EXPECT_THAT(diagnostics.messages, ElementsAre(HasSubstr("freed already"), HasSubstr("points into a block"),
                                                    HasSubstr("not in this runtime's memory")));
      EXPECT_THROW(runtime.use_on(freed, stream), InvalidInput);
      EXPECT_THROW(runtime.use_on(&foreign, stream), InvalidInput);
      EXPECT_EQ(figures_of("free").errors, errors + 3);
      EXPECT_EQ(usage(kind), before);
      runtime.validate();
    }
  }
}

TEST_F(Blocks, AnAbsurdSizeIsAnOomThatCountsAsAnError) {
  const Stream stream = start().make_stream();
  const CallStats before = figures_of("allocate");
  EXPECT_THAT(oom(std::numeric_limits<std::size_t>::max(), stream), HasSubstr("larger than the device"));
  EXPECT_EQ(figures_of("allocate").count, before.count + 1);
  EXPECT_EQ(figures_of("allocate").errors, before.errors + 1);
}

TEST_F(Blocks, AnotherRuntimesStreamIsRefused) {
  Runtime& runtime = start();
  Runtime other{std::make_shared<Simulator>(), {}};
  EXPECT_THAT(message_of<InvalidInput>([&] { return runtime.allocate(1, other.make_stream("theirs")); }),
              testing::ContainsRegex("theirs.* belongs to another runtime"));
}

TEST_F(Blocks, AnAllocationMayOutliveItsStreamAndRuntime) {
  Allocation block = busy(3_MiB, start().make_stream());
  close();
  EXPECT_THAT(device->leaks(), testing::Not(testing::IsEmpty()));
  block.reset();
  EXPECT_EQ(block.size(), 0);
}

}  // namespace
}  // namespace tidemark::test
