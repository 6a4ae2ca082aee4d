// What waits for what when bytes are reused.

#include <optional>
#include <vector>

#include "runtime/workspaces/fixture.hpp"

namespace tidemark::test {
namespace {

using Rewinds = Workspaces;
using Rings = Workspaces;

constexpr WorkspacePolicy ring{.initial_size = 16_KiB, .learning = Learning::none, .reset = Reset::ring};

TEST_F(Rewinds, WarmCyclesOnOneStreamMakeNoDriverCall) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  const Stream earlier = runtime.make_stream();
  cycle(workspace, earlier, 1_MiB);
  const void* first = use_raw(workspace.enter(stream), stream, 4_KiB);

  const std::size_t calls = device->calls();
  for (int step = 0; step < 3; ++step) {
    const auto scope = workspace.enter(stream);
    EXPECT_EQ(use_raw(scope, stream, 4_KiB), first);
    use(runtime.buffer<std::uint8_t>(4_KiB), stream);
    use_raw(scope, stream, 4_KiB);
  }
  EXPECT_EQ(device->calls(), calls);
}

TEST_F(Rewinds, StreamsOfEveryKindTakeTurnsAndTheHostNeverWaits) {
  Runtime& runtime = start();
  const std::vector handles{device->create_stream(), device->create_stream(), device->create_stream()};
  {
    const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
    const auto step = [&](const Stream& stream) {
      const auto scope = workspace.enter(stream);
      use_raw(scope, stream, 4_KiB);
      use(runtime.buffer<std::uint8_t>(4_KiB), stream);
      use(runtime.buffer<std::uint8_t>(4_KiB), runtime.make_stream());
    };
    for (int round = 0; round < 2; ++round) {
      step(runtime.make_stream());
      step(runtime.bare_stream(handles[0]));
      step(runtime.bare_stream(handles[1]));
      step(runtime.borrow_stream(handles[2]));
    }
  }
  EXPECT_EQ(device->host_waits(), 0);
  for (const StreamHandle handle : handles) device->destroy_stream(handle);
}

TEST_F(Rewinds, StreamsThatTakeTurnsDoNotWaitForEachOther) {
  Runtime& runtime = start();
  const Stream slow = runtime.make_stream();
  const Stream quick = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 4_MiB, .overflow = Overflow::fail}};
  for (int round = 0; round < 10; ++round) {
    cycle(workspace, slow, 4_MiB);
    cycle(workspace, quick, 4_MiB);
  }
  quick.synchronize();
  EXPECT_FALSE(device->is_idle(slow.handle()));
  EXPECT_EQ(usage().requested, 4_MiB);
  EXPECT_LE(device->peak_bytes(), 12_MiB);
}

TEST_F(Rewinds, ABufferOnAnotherStreamDoesNotWaitForTheLastCycle) {
  Runtime& runtime = start();
  const Stream slow = runtime.make_stream();
  const Stream quick = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  cycle(workspace, slow, 1_MiB);
  const auto scope = workspace.enter(slow);
  use_raw(scope, slow, 4_KiB);
  use(runtime.buffer<std::uint8_t>(4_KiB), quick);
  const Bytes uploaded = runtime.buffer<std::uint8_t>(4_KiB);
  device->host_access(uploaded.overwrite(host).data(), 4_KiB);
  device->launch(quick.handle(), uploaded.read(quick).data(), 4_KiB, Access::read);
  quick.synchronize();
  EXPECT_FALSE(device->is_idle(slow.handle()));
}

TEST_F(Rewinds, ADownloadOfAnotherStreamsResultIsNotWaitedFor) {
  Runtime& runtime = start();
  const Stream slow = runtime.make_stream();
  const Stream quick = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  {
    const auto scope = workspace.enter(slow);
    const Bytes result = runtime.buffer<std::uint8_t>(1_MiB);
    use(result, slow);
    result.prefetch(host);
  }
  cycle(workspace, quick, 1_MiB);
  quick.synchronize();
  EXPECT_FALSE(device->is_idle(slow.handle()));
}

TEST_F(Rewinds, WithNoRoomForASecondArenaTheStreamWaits) {
  Runtime& runtime = start({.limit = 6_MiB});
  const Stream first = runtime.make_stream();
  const Stream second = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 4_MiB}};
  const void* data = use_raw(workspace.enter(first), first, 4_MiB);
  EXPECT_EQ(use_raw(workspace.enter(second), second, 4_MiB), data);
}

TEST_F(Rewinds, OnlyTheNextHostAccessToReusedBytesWaits) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  const void* first = stage(workspace.enter(stream), stream, 4_KiB);
  cycle(workspace, stream, 4_KiB);
  EXPECT_EQ(device->host_waits(), 0);
  EXPECT_EQ(stage(workspace.enter(stream), stream, 4_KiB), first);
  EXPECT_EQ(device->host_waits(), 1);

  const auto scope = workspace.enter(stream);
  const Bytes buffer = runtime.buffer<std::uint8_t>(4_KiB);
  EXPECT_EQ(device->host_waits(), 1);
  device->host_access(buffer.overwrite(host).data(), 4_KiB);
  EXPECT_EQ(device->host_waits(), 2);
}

TEST_F(Rewinds, AnUploadInFlightOutlivesItsBufferAndItsScope) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  {
    const auto scope = workspace.enter(stream);
    const Bytes buffer = runtime.buffer<std::uint8_t>(4_KiB);
    device->host_access(buffer.overwrite(host).data(), 4_KiB);
    buffer.prefetch(stream);
  }
  const auto scope = workspace.enter(stream);
  use_raw(scope, stream, 4_KiB);
  EXPECT_EQ(device->host_waits(), 0);
  stage(scope, stream, 4_KiB);
  EXPECT_EQ(device->host_waits(), 1);
}

TEST_F(Rewinds, BytesFromABorrowingScopeMayBeUsedUntilTheCycleEnds) {
  Runtime& runtime = start({.limit = 6_MiB});  // so that there is no second arena
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 4_MiB}};
  const void* data = use_raw(workspace.borrow(other), other, 4_KiB);
  other.synchronize();
  runtime.trim();
  device->launch(other.handle(), data, 4_KiB);
  EXPECT_NE(use_raw(workspace.enter(stream), stream, 4_KiB), data);
  EXPECT_EQ(use_raw(workspace.enter(stream), stream, 4_KiB), data);
}

TEST_F(Rewinds, AnAccessThatIsStillOpenKeepsItsBytes) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 2_MiB}};
  {
    const auto access = [&] {
      const auto scope = workspace.enter(stream);
      return runtime.buffer<std::uint8_t>(4_KiB).overwrite(other);
    }();
    cycle(workspace, stream, 2_MiB);
    device->launch(other.handle(), access.data(), access.size());
    EXPECT_EQ(usage().requested, 4_MiB);
  }
  cycle(workspace, stream, 2_MiB);
  EXPECT_EQ(usage().requested, 2_MiB);
  runtime.trim();
}

TEST_F(Rewinds, ACapturingStreamIsRefusedAndItsCaptureSurvives) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  GraphMemory memory = runtime.make_graph_memory();
  {
    const auto scope = workspace.enter(stream);
    const void* data = scope.allocate(4_KiB);
    const GraphId graph = [&] {
      const CaptureScope capture = memory.capture(stream);
      device->begin_capture(stream.handle());
      EXPECT_THAT(message_of<InvalidInput>([&] { return scope.allocate(1); }), HasSubstr("during a capture"));
      EXPECT_THAT(message_of<InvalidInput>([&] { return workspace.borrow(stream); }), HasSubstr("during a capture"));
      device->launch(stream.handle(), data, 4_KiB);
      return device->end_capture(stream.handle());
    }();
    device->launch_graph(graph, stream.handle());
  }
  cycle(workspace, runtime.make_stream(), 4_KiB);
}

TEST_F(Rewinds, ACaptureWithNoScopeIsRefusedToo) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  const auto scope = workspace.enter(stream);
  device->begin_capture(stream.handle());
  EXPECT_THAT(message_of<InvalidInput>([&] { return scope.allocate(1); }), HasSubstr("during a capture"));
  EXPECT_THAT(message_of<InvalidInput>([&] { return workspace.borrow(stream); }), HasSubstr("during a capture"));
  device->end_capture(stream.handle());
}

TEST_F(Rings, DataLivesUntilItIsWrappedOver) {
  Runtime& runtime = start();
  const Workspace workspace{runtime, "queue", ring};
  std::vector<Bytes> buffers;
  for (int step = 0; step < 5; ++step) {
    const Stream stream = runtime.make_stream();
    const auto scope = workspace.enter(stream);
    use(buffers.emplace_back(runtime.buffer<std::uint8_t>(4_KiB, "item")), stream);
  }
  EXPECT_EQ(why_unusable(buffers[0]),
            "buffer \"item\" is stale: it belongs to generation 1 of the workspace \"queue\", "
            "whose ring has wrapped over it");
  EXPECT_EQ(device->host_waits(), 0);
  for (std::size_t index = 1; index < 5; ++index) EXPECT_NO_THROW(std::ignore = buffers[index].read(host));
}

TEST_F(Rings, TheHostWaitsOnlyForTheWorkOnTheBytesThatItReuses) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", ring};
  for (std::size_t step = 0; step < 12; ++step) {
    stage(workspace.enter(stream), stream, 4_KiB);
    // Had one wait covered later steps too, they would have found their work done.
    EXPECT_EQ(device->host_waits(), step < 4 ? 0 : step - 3);
  }
}

TEST_F(Rings, AStreamPassesBytesThatAnotherStillUses) {
  Runtime& runtime = start();
  const std::vector streams{runtime.make_stream(), runtime.make_stream(), runtime.make_stream()};
  const Workspace workspace{runtime, "w", ring};
  for (const Stream& stream : streams) cycle(workspace, stream, 8_KiB);
  streams[2].synchronize();
  EXPECT_FALSE(device->is_idle(streams[0].handle()));
  EXPECT_FALSE(device->is_idle(streams[1].handle()));
}

TEST_F(Rings, WithNoOverflowAStreamWaitsOnlyForTheWorkOnTheBytesThatItReuses) {
  Runtime& runtime = start();
  const std::vector streams{runtime.make_stream(), runtime.make_stream(), runtime.make_stream()};
  const Workspace workspace{runtime, "w", {.min_size = 16_KiB, .overflow = Overflow::fail, .reset = Reset::ring}};
  for (const Stream& stream : streams) cycle(workspace, stream, 8_KiB);
  streams[2].synchronize();
  EXPECT_TRUE(device->is_idle(streams[0].handle()));
  EXPECT_FALSE(device->is_idle(streams[1].handle()));
}

TEST_F(Rings, OneScopeMayGoRoundAndRound) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.min_size = 16_KiB, .overflow = Overflow::fail, .reset = Reset::ring}};
  const auto scope = workspace.enter(stream);
  for (int step = 0; step < 20; ++step) {
    use_raw(scope, stream, 3_KiB);
    stage(scope, stream, 5_KiB);
    use(runtime.buffer<std::uint8_t>(2_KiB), runtime.make_stream());
  }
  EXPECT_EQ(workspace.stats().device.misses + workspace.stats().host.misses, 0);
}

TEST_F(Rings, ARequestLargerThanTheRingEnds) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace strict{runtime, "strict", {.min_size = 16_KiB, .overflow = Overflow::fail, .reset = Reset::ring}};
  EXPECT_THAT(message_of<OutOfMemory>([&] { cycle(strict, stream, 17_KiB); }), HasSubstr("only 16.0 KiB in all"));

  const Workspace workspace{runtime, "w", ring};
  const Bytes large = [&] {
    const auto scope = workspace.enter(stream);
    const Bytes buffer = runtime.buffer<std::uint8_t>(1_MiB);
    use(buffer, stream);
    return buffer;
  }();
  cycle(workspace, stream, 8_KiB);
  use(large, stream);
  cycle(workspace, stream, 8_KiB);
  EXPECT_THAT(why_unusable(large), HasSubstr("wrapped"));
  EXPECT_EQ(usage().requested, 32_KiB);
}

TEST_F(Rings, RegrowingKeepsWhatIsStillAlive) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{
      runtime, "w", {.sizing = Sizing::strict, .min_size = 16_KiB, .overflow = Overflow::regrow, .reset = Reset::ring}};
  std::optional<Bytes> kept;
  {
    const auto scope = workspace.enter(stream);
    use(kept.emplace(runtime.buffer<std::uint8_t>(4_KiB)), stream);
    use_raw(scope, stream, 64_KiB);
  }
  cycle(workspace, stream, 32_KiB);
  use(*kept, stream);
  cycle(workspace, stream, 64_KiB);
  EXPECT_THAT(why_unusable(*kept), HasSubstr("wrapped"));
  EXPECT_EQ(usage().requested, 64_KiB);
}

TEST_F(Rings, AnOpenAccessIsNeverWrappedOver) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.min_size = 16_KiB, .overflow = Overflow::fail, .reset = Reset::ring}};
  const auto scope = workspace.enter(stream);
  const Bytes buffer = runtime.buffer<std::uint8_t>(12_KiB);
  {
    const auto access = buffer.overwrite(stream);
    EXPECT_THAT(message_of<OutOfMemory>([&] { return scope.allocate(8_KiB); }), HasSubstr("an access open"));
  }
  const void* data = use(buffer, runtime.make_stream());
  EXPECT_EQ(use_raw(scope, stream, 8_KiB), data);
}

}  // namespace
}  // namespace tidemark::test
