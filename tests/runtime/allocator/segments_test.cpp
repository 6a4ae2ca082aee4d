// The pools that are made of plain driver allocations: pinned, write-combined, managed, and cudaMalloc.

#include <algorithm>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using testing::Each;

class HostPool : public Simulated, public testing::WithParamInterface<MemoryKind> {};

INSTANTIATE_TEST_SUITE_P(Each, HostPool,
                         testing::Values(MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed),
                         [](const auto& test) { return std::string{to_string(test.param)}; });

TEST_P(HostPool, ABlockIsNotReusedWhileACopyStillReadsIt) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation target = runtime.allocate(2_MiB, stream);
  Allocation staging = runtime.allocate(2_MiB, stream, {.kind = GetParam()});
  std::fill_n(staging.as<char>(), 2_MiB, 'a');
  device->copy(target.data(), staging.data(), 2_MiB, stream.handle());
  staging.reset();
  EXPECT_EQ(usage(GetParam()).pending, 2_MiB);

  staging = runtime.allocate(2_MiB, stream, {.kind = GetParam()});
  device->host_access(staging.data(), 2_MiB);
  std::fill_n(staging.as<char>(), 2_MiB, 'b');
  std::vector<char> delivered(2_MiB);
  device->copy(delivered.data(), target.data(), 2_MiB, stream.handle());
  stream.synchronize();
  EXPECT_THAT(delivered, Each('a'));
}

TEST_P(HostPool, AtItsLimitTheHostWaitsForTheOldestUse) {
  Runtime& runtime = start({.host_limit = 16_MiB});
  const Stream stream = runtime.make_stream();
  for (int round = 0; round < 100; ++round) {
    const Allocation staging = runtime.allocate(4_MiB, stream, {.kind = GetParam()});
    device->host_access(staging.data(), staging.size());
    device->launch(stream.handle(), staging.data(), staging.size(), Access::read);
  }
  EXPECT_EQ(runtime.stats(GetParam()).peak_reserved, 16_MiB);
  EXPECT_THAT(runtime.stats(GetParam()).caches[1], testing::FieldsAre(testing::EndsWith("_large"), 96, 4));
}

TEST_P(HostPool, ALargeRequestCostsAtMostAPageExtra) {
  Runtime& runtime = start();
  const Allocation block = runtime.allocate(129_MiB + 512_KiB, runtime.make_stream(), {.kind = GetParam()});
  EXPECT_EQ(usage(GetParam()).reserved, 130_MiB);
  EXPECT_EQ(usage(MemoryKind::device).reserved, 0);
}

using Segments = Simulated;

TEST_F(Segments, ServeADeviceWithoutVirtualMemory) {
  Runtime& runtime = start({.limit = 64_MiB}, {.virtual_memory = false});
  const Stream stream = runtime.make_stream();
  const void* address = busy(40_MiB, stream).data();
  busy(4_KiB, stream);
  const std::size_t calls = device->calls();
  EXPECT_EQ(busy(30_MiB, stream).data(), address);
  busy(8_KiB, stream);
  EXPECT_EQ(device->calls(), calls);

  // Idle segments make way for a larger one.
  busy(64_MiB, stream);
  EXPECT_EQ(runtime.stats().peak_reserved, 64_MiB);
  EXPECT_EQ(runtime.trim(), 64_MiB);
}

TEST_F(Segments, PinnedOnesAreWithinTwoPercentOfTheirBlocks) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (const std::size_t size : {std::size_t{700'000}, 1_MiB + 1, 2_MiB + 4_KiB, 9_MiB + 4}) {
    std::vector<Allocation> blocks(10);
    for (Allocation& block : blocks) block = runtime.allocate(size, stream, {.kind = MemoryKind::pinned});
    const std::size_t reserved = usage(MemoryKind::pinned).reserved;
    EXPECT_LE(reserved, size * blocks.size() * 102 / 100) << size;
    blocks.clear();
    EXPECT_EQ(runtime.trim(MemoryKind::device), 0);
    EXPECT_EQ(runtime.trim(MemoryKind::pinned), reserved);
  }
}

TEST_F(Segments, APinnedBlockThatKeepsGrowingLeavesFewBehind) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (std::size_t size = 100_KiB; size <= 32_MiB; size += 100_KiB) {
    const Allocation block = runtime.allocate(size, stream, {.kind = MemoryKind::pinned});
  }
  EXPECT_LE(usage(MemoryKind::pinned).reserved, 3 * 32_MiB);
}

TEST_F(Segments, NoBlockSpansTwo) {
  Runtime& runtime = start({.backing = Backing::segments});
  const Stream stream = runtime.make_stream();
  {
    const Allocation first = busy(4_MiB, stream);
    const Allocation second = busy(4_MiB, stream);
  }
  busy(8_MiB, stream);
  EXPECT_EQ(usage().reserved, 16_MiB);
}

}  // namespace
}  // namespace tidemark::test
