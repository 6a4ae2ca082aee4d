#include <optional>
#include <vector>

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;

class Capture : public Simulated {
 protected:
  template <class Work>
  GraphId capture(GraphMemory& memory, const Stream& stream, Work work) {
    const CaptureScope scope = memory.capture(stream);
    device->begin_capture(stream.handle());
    work();
    return device->end_capture(stream.handle());
  }
};

TEST_F(Capture, AGraphsBlocksStayItsOwnWhileItLivesAndReturnAfter) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream launcher = runtime.make_stream();
  std::optional<GraphMemory> memory = runtime.make_graph_memory();
  const GraphId graph = capture(*memory, stream, [&] {
    for (const std::size_t bytes : {4_KiB, 10_MiB}) {
      const void* address = busy(bytes, stream).data();
      EXPECT_EQ(busy(bytes, stream).data(), address);
    }
  });
  EXPECT_EQ(usage().pending, 12_MiB);
  EXPECT_EQ(runtime.trim(), 0);

  // The launches are ordered against nothing else, so the simulator would object to any shared byte.
  memory->launch_on(launcher);
  device->launch_graph(graph, launcher.handle());
  const Allocation small = busy(4_KiB, stream);
  const Allocation large = busy(10_MiB, stream);
  device->launch_graph(graph, launcher.handle());
  memory.reset();
  EXPECT_EQ(usage().pending, 0);
  busy(10_MiB, stream);

  runtime.trim();
  EXPECT_EQ(usage().reserved, 12_MiB);
}

TEST_F(Capture, AnOomIsCleanAndAnAbandonedCaptureLeaksNothing) {
  Runtime& runtime = start({.limit = 20_MiB});
  const Stream stream = runtime.make_stream();
  {
    GraphMemory memory = runtime.make_graph_memory();
    capture(memory, stream, [&] {
      const Allocation block = busy(12_MiB, stream);
      EXPECT_THAT(oom(12_MiB, stream), HasSubstr("live blocks"));
      busy(8_MiB, stream);
    });
    EXPECT_THAT(oom(12_MiB, stream), HasSubstr("held by CUDA graphs"));
  }
  EXPECT_NO_THROW(busy(20_MiB, stream));
}

TEST_F(Capture, IdlePagesMoveDuringACaptureButNoneIsGivenBack) {
  Runtime& runtime = start({.limit = 8_MiB, .max_cached = 4_MiB});
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  std::vector<Allocation> blocks(4);
  for (Allocation& block : blocks) block = busy(2_MiB, other);
  blocks[0].reset();
  blocks[2].reset();

  GraphMemory memory = runtime.make_graph_memory();
  capture(memory, stream, [&] {
    EXPECT_NO_THROW(busy(4_MiB, other));
    blocks[3].reset();
    EXPECT_EQ(runtime.trim(), 0);
  });
  EXPECT_NO_THROW(busy(6_MiB, other));
}

TEST_F(Capture, WhatTheStreamFreedBeforeIsReusedThroughTheOpeningFence) {
  Runtime& runtime = start({.limit = 20_MiB});
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  busy(20_MiB, stream);

  GraphMemory memory = runtime.make_graph_memory();
  Allocation theirs;
  const GraphId graph = capture(memory, stream, [&] {
    theirs = busy(10_MiB, other);
    EXPECT_EQ(device->host_waits(), 0);
    busy(10_MiB, stream);
  });
  memory.launch_on(other);
  device->launch_graph(graph, other.handle());
}

TEST_F(Capture, AnEarlierBlockIsTheGraphsIfFreedOrNamedDuringTheCapture) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  Allocation freed = runtime.allocate(4_KiB, stream);
  Allocation named = runtime.allocate(4_MiB, stream);
  GraphMemory memory = runtime.make_graph_memory();
  const GraphId graph = capture(memory, stream, [&] {
    write(stream, freed);
    write(stream, named);
    freed.reset();
    runtime.use_on(named.data(), stream);
  });
  named.reset();

  runtime.trim();
  device->launch_graph(graph, stream.handle());
  EXPECT_EQ(usage().pending, 4_MiB + 4_KiB);
}

TEST_F(Capture, AnOutputThatOutlivesItsGraphIsFreedInStreamOrder) {
  Runtime& runtime = start({.limit = 4_MiB});
  const Stream stream = runtime.make_stream();
  Allocation output;
  {
    GraphMemory memory = runtime.make_graph_memory();
    device->launch_graph(capture(memory, stream, [&] { output = busy(4_MiB, stream); }), stream.handle());
  }
  runtime.trim();
  stream.synchronize();
  write(stream, output);
  const void* address = output.data();
  output.reset();
  EXPECT_EQ(busy(4_MiB, runtime.make_stream()).data(), address);
}

TEST_F(Capture, AGraphDoesNotKeepCleanMemoryThatItNeverUsed) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  busy(100_MiB, stream);
  stream.synchronize();
  GraphMemory memory = runtime.make_graph_memory();
  capture(memory, stream, [&] { busy(4_MiB, stream); });
  EXPECT_EQ(runtime.trim(), 96_MiB);
}

TEST_F(Capture, ANewGraphDoesNotHoldWhatADeadOneLeft) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  {
    GraphMemory dead = runtime.make_graph_memory();
    capture(dead, stream, [&] {
      std::vector<Allocation> blocks(100);
      for (Allocation& block : blocks) block = busy(512_KiB, stream);
      busy(400_MiB, stream);
    });
  }
  GraphMemory memory = runtime.make_graph_memory();
  capture(memory, stream, [&] { busy(4_MiB, stream); });
  runtime.trim();
  EXPECT_EQ(usage().reserved, 4_MiB);
}

TEST_F(Capture, AStreamCapturedWithoutAScopeIsLeftAlone) {
  Runtime& runtime = start();
  const Stream captured = runtime.make_stream();
  const void* address = busy(100_MiB, captured).data();
  device->begin_capture(captured.handle());
  EXPECT_NE(busy(100_MiB, runtime.make_stream()).data(), address);
  device->end_capture(captured.handle());
}

TEST_F(Capture, WithoutAScopeTheErrorNamesWhatTheStreamCachedBefore) {
  const Stream stream = start({.limit = 100_MiB}).make_stream();
  busy(80_MiB, stream);
  device->begin_capture(stream.handle());
  EXPECT_THAT(oom(80_MiB, stream), HasSubstr("work from before the graph capture"));
  device->end_capture(stream.handle());
}

TEST_F(Capture, AStreamThatPromisesNoCaptureIsNotAsked) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  stream.promise_no_capture();
  const void* before = busy(4_MiB, stream).data();
  device->begin_capture(stream.handle());
  EXPECT_EQ(runtime.allocate(4_MiB, stream).data(), before);
  device->end_capture(stream.handle());
}

TEST_F(Capture, AStreamThatHasJoinedMayOpenItsScopeLate) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream side = runtime.make_stream();
  const void* still_written = busy(10_MiB, side).data();
  GraphMemory memory = runtime.make_graph_memory();
  GraphId branch{};
  capture(memory, stream, [&] {
    device->begin_capture(side.handle());
    const CaptureScope joined = memory.capture(side);
    EXPECT_NE(busy(10_MiB, side).data(), still_written);
    branch = device->end_capture(side.handle());
  });
  EXPECT_EQ(usage().pending, 10_MiB);

  device->launch_graph(branch, stream.handle());
  EXPECT_EQ(busy(10_MiB, side).data(), still_written);
}

TEST_F(Capture, AScopeThatCannotWorkIsRefused) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  GraphMemory memory = runtime.make_graph_memory();
  const auto refusal = [&](const Stream& on) { return message_of<InvalidInput>([&] { return memory.capture(on); }); };

  EXPECT_THAT(refusal(runtime.bare_stream(stream.handle())), HasSubstr("bare"));
  capture(memory, stream,
          [&] { EXPECT_THAT(refusal(runtime.borrow_stream(stream.handle())), HasSubstr("already has")); });
  device->begin_capture(stream.handle());
  EXPECT_THAT(refusal(stream), HasSubstr("before the capture begins"));
  device->end_capture(stream.handle());
}

}  // namespace
}  // namespace tidemark::test
