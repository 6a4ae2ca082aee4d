// Sizes, learning, overflow and mirroring.

#include <limits>

#include "runtime/workspaces/fixture.hpp"

namespace tidemark::test {
namespace {

using Policies = Workspaces;

TEST_F(Policies, AlignmentPadsUpAndTheSidesHaveSeparateOffsets) {
  Runtime& runtime = start();
  const Workspace workspace{runtime, "w", {.initial_size = 64_KiB}};
  const auto scope = workspace.enter(runtime.make_stream());
  const auto* first = static_cast<std::byte*>(scope.allocate(1));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first) % WorkspaceScope::max_alignment, 0);
  EXPECT_EQ(scope.allocate(1, 1), first + 1);
  EXPECT_EQ(scope.allocate(1, 8), first + 8);
  EXPECT_EQ(scope.allocate(1), first + 256);
  EXPECT_EQ(scope.allocate(1, 4096), first + 4096);
  EXPECT_EQ(scope.allocate(0), nullptr);
  EXPECT_EQ(device->locate(scope.allocate_host(10)).value_or(PointerInfo{}).kind, MemoryKind::pinned);
  for (const std::size_t bad : {0UL, 3UL, 8192UL}) {
    EXPECT_THAT(message_of<InvalidInput>([&] { return scope.allocate(1, bad); }), HasSubstr("alignment"));
  }
  EXPECT_EQ(workspace.stats().device.used, 4097);
  EXPECT_EQ(workspace.stats().host.used, 10);
}

TEST_F(Policies, WorkspacesThatShareALabelKeepTheirOwnNames) {
  const Runtime& runtime = start();
  for (int request = 0; request < 5000; ++request) std::ignore = Label{"request " + std::to_string(request)};
  const Workspace first{runtime, "request 5001"};
  const Workspace second{runtime, "request 5002"};
  EXPECT_EQ(find_workspace(runtime, "request 5002").value_or(first).name(), "request 5002");
}

TEST_F(Policies, ByDefaultItLearnsFromTheFirstCycleAndAddsThirtyPercent) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w"};
  cycle(workspace, stream, 10_MiB);
  EXPECT_EQ(usage().requested, 0);
  cycle(workspace, stream, 13_MiB);
  cycle(workspace, stream, 14_MiB);
  cycle(workspace, stream, 1_MiB);
  EXPECT_THAT(workspace.stats().device, testing::FieldsAre(13_MiB, 0, 14_MiB, 24_MiB, 2, 2));
  EXPECT_EQ(workspace.stats().cycles, 4);
  EXPECT_EQ(usage().requested, 13_MiB);
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 0);
}

TEST_F(Policies, AStrictSizeHoldsTheSameCycleWithItsPadding) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.sizing = Sizing::strict, .overflow = Overflow::fail}};
  for (int step = 0; step < 2; ++step) {
    const auto scope = workspace.enter(stream);
    use_raw(scope, stream, 1);
    use(runtime.buffer<std::uint8_t>(257), stream);
    use_raw(scope, stream, 256);
  }
  EXPECT_EQ(workspace.stats().device.size, 1024);
  EXPECT_EQ(workspace.stats().device.hits, 3);
}

TEST_F(Policies, ItCanLearnFromTheLargestOfSeveralCycles) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{
      runtime, "w", {.sizing = Sizing::strict, .learning = Learning::largest_cycle, .learning_cycles = 3}};
  for (const std::size_t bytes : {1_MiB, 0_MiB, 5_MiB, 2_MiB}) {
    const auto scope = workspace.enter(stream);
    EXPECT_EQ(scope.allocate(bytes) != nullptr, bytes != 0);
    EXPECT_EQ(workspace.stats().device.size, 0);
  }
  cycle(workspace, stream, 9_MiB);
  cycle(workspace, stream, 1_MiB);
  EXPECT_EQ(workspace.stats().device.size, 5_MiB);
}

TEST_F(Policies, WithoutLearningASideBlockIsFreedWithEachCycle) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB, .learning = Learning::none}};
  for (int step = 0; step < 2; ++step) {
    EXPECT_EQ(usage().requested, 1_MiB);
    const auto scope = workspace.enter(stream);
    use_raw(scope, stream, 3_MiB);
    use_raw(scope, stream, 1_MiB);
    EXPECT_EQ(usage().requested, 4_MiB);
  }
  EXPECT_EQ(workspace.stats().device.overflow_bytes, 6_MiB);
}

TEST_F(Policies, ItRegrowsBetweenItsMinimumAndMaximum) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{
      runtime, "w", {.sizing = Sizing::strict, .min_size = 2_MiB, .max_size = 6_MiB, .overflow = Overflow::regrow}};
  EXPECT_EQ(usage().requested, 0);
  for (const auto& [bytes, size] : {std::pair{1_MiB, 2_MiB}, {4_MiB, 4_MiB}, {1_MiB, 4_MiB}, {9_MiB, 6_MiB}}) {
    cycle(workspace, stream, bytes);
    cycle(workspace, stream, bytes);
    EXPECT_EQ(workspace.stats().device.size, size);
    EXPECT_EQ(usage().requested, size);
  }
}

TEST_F(Policies, ARefusedOverflowSaysWhyAndLosesNothing) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "tight", {.initial_size = 1_MiB, .overflow = Overflow::fail}};
  const auto scope = workspace.enter(stream);
  use_raw(scope, stream, 768_KiB);
  EXPECT_EQ(message_of<OutOfMemory>([&] { return scope.allocate(512_KiB); }),
            "the workspace \"tight\" has no room for 512 KiB on the device, and may not overflow: "
            "768 KiB of its 1.00 MiB are in use");
  EXPECT_THROW(use(runtime.buffer<std::uint8_t>(512_KiB), stream), OutOfMemory);
  use_raw(scope, stream, 256_KiB);
}

TEST_F(Policies, AnAbsurdRequestIsAnOrdinaryOom) {
  Runtime& runtime = start();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  const auto scope = workspace.enter(runtime.make_stream());
  EXPECT_NE(scope.allocate(1), nullptr);
  EXPECT_THAT(message_of<OutOfMemory>([&] { return scope.allocate(std::numeric_limits<std::size_t>::max()); }),
              HasSubstr("\"w\""));
  EXPECT_EQ(workspace.stats().device.used, 1);
}

TEST_F(Policies, IfThereIsNoRoomForTheMarginItDoesWithout) {
  Runtime& runtime = start({.limit = 100_MiB});
  const Stream stream = runtime.make_stream();
  for (const Overflow overflow : {Overflow::side_block, Overflow::regrow, Overflow::fail}) {
    const Workspace workspace{runtime, "w", {.overflow = overflow}};
    for (int round = 0; round < 4; ++round) cycle(workspace, stream, 80_MiB);
    EXPECT_EQ(workspace.stats().device.size, 80_MiB);
  }
}

TEST_F(Policies, IfThereIsNoRoomToGrowItGoesOnAtItsOldSizeUntilThereIs) {
  Runtime& runtime = start({.limit = 40_MiB});
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 2_MiB}};
  cycle(workspace, stream, 20_MiB);
  {
    const Allocation in_the_way = runtime.allocate(30_MiB, stream);
    const auto scope = workspace.enter(stream);
    use_raw(scope, stream, 1_MiB);
    EXPECT_EQ(workspace.stats().device.size, 2_MiB);
  }
  cycle(workspace, stream, 20_MiB);
  EXPECT_EQ(workspace.stats().device.size, 26_MiB);
}

TEST_F(Policies, AnArenaSpillsOrdinaryBuffersToMakeRoom) {
  Runtime& runtime = start({.limit = 16_MiB});
  const Stream stream = runtime.make_stream();
  const Bytes idle = runtime.buffer<std::uint8_t>(10_MiB);
  use(idle, stream);
  cycle(Workspace{runtime, "w", {.initial_size = 10_MiB}}, stream, 10_MiB);
  EXPECT_EQ(idle.info().status, BufferStatus::spilled);
}

TEST_F(Policies, AHostOnlyWorkspaceTakesNoDeviceMemory) {
  Runtime& runtime = start();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB, .mirroring = Mirroring::host_only}};
  for (int step = 0; step < 2; ++step) {
    const Stream stream = runtime.make_stream();
    const auto scope = workspace.enter(stream);
    use_raw(scope, stream, 4_KiB);
    const Bytes buffer = runtime.buffer<std::uint8_t>(4_KiB);
    const void* on_device = use(buffer, stream);
    EXPECT_EQ(buffer.read(host).data(), on_device);
    use(buffer, stream);
  }
  EXPECT_EQ(usage().reserved, 0);
  EXPECT_EQ(workspace.stats().host.hits, 4);
}

TEST_F(Policies, ClearingReusedHostBytesDoesNotBlockAStreamAccess) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB, .mirroring = WorkspacePolicy::Mirroring::host_only}};
  for (int round = 0; round < 2; ++round) {
    const auto scope = workspace.enter(stream);
    const Bytes buffer = runtime.buffer<std::uint8_t>(2, {.zeroed = true});
    device->fill(buffer.write(stream).data() + round, std::byte{7}, 1, stream.handle());
    EXPECT_EQ(device->host_waits(), 0);
    if (round == 1) {
      EXPECT_THAT(buffer.read(host)[0], 0);
    }
  }
}

TEST_F(Policies, AFailedStartLeavesNothingAllocated) {
  const Runtime& runtime = start({.host_limit = 4_MiB});
  EXPECT_THROW((Workspace{runtime, "w", {.initial_size = 8_MiB}}), OutOfMemory);
  EXPECT_EQ(usage().requested, 0);
  EXPECT_EQ(usage(MemoryKind::pinned).requested, 0);
  EXPECT_NO_THROW((Workspace{runtime, "w"}));
}

TEST_F(Policies, ABadPolicyOrNameIsNamed) {
  Runtime& runtime = start();
  const auto refusal = [&](std::string_view name, const WorkspacePolicy& policy) {
    return message_of<InvalidInput>([&] { return Workspace{runtime, name, policy}; });
  };
  EXPECT_THAT(refusal("w", {.initial_size = 2, .max_size = 1}), HasSubstr("initial_size"));
  EXPECT_THAT(refusal("w", {.min_size = 2, .max_size = 1}), HasSubstr("min_size"));
  EXPECT_THAT(refusal("w", {.learning = Learning::largest_cycle, .learning_cycles = 0}), HasSubstr("learning_cycles"));
  EXPECT_THAT(refusal("w", {.reset = Reset::ring}), HasSubstr("a ring needs"));
  EXPECT_THAT(refusal("w", {.learning = Learning::none, .overflow = Overflow::fail}), HasSubstr("every request"));
  EXPECT_THAT(refusal("", {}), HasSubstr("name"));
  EXPECT_THAT(refusal(std::string(257, 'x'), {}), HasSubstr("name"));
}

}  // namespace
}  // namespace tidemark::test
