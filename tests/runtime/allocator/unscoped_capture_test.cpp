// Graphs that are captured with no word to the runtime.

#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "tidemark/open_captures.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

/// The parameter says how the captured stream is wrapped.
class UnscopedCapture : public Simulated, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    runtime = &start({.limit = 100_MiB});
    handle = device->create_stream();
  }

  void TearDown() override {
    close();
    if (handle != StreamHandle{}) device->destroy_stream(handle);
    Simulated::TearDown();
  }

  Stream wrap(StreamHandle stream) const {
    if (GetParam() == "borrowed") return runtime->borrow_stream(stream);
    return GetParam() == "bare" ? runtime->bare_stream(stream) : runtime->framework_stream(stream);
  }

  template <class Work>
  GraphId capture(Work work) {
    device->begin_capture(handle);
    work();
    return device->end_capture(handle);
  }

  Runtime* runtime = nullptr;
  StreamHandle handle{};
};

INSTANTIATE_TEST_SUITE_P(Streams, UnscopedCapture, testing::Values("borrowed", "bare", "framework"),
                         [](const auto& test) { return test.param; });

TEST_P(UnscopedCapture, TheGraphKeepsItsBlocksUntilItIsDestroyedAndItsLaunchesAreDone) {
  const Stream stream = wrap(handle);
  busy(10_MiB, stream);
  stream.synchronize();
  const GraphId graph = capture([&] {
    for (const std::size_t bytes : {4_KiB, 10_MiB}) {
      const void* address = busy(bytes, stream).data();
      EXPECT_EQ(busy(bytes, stream).data(), address);
    }
  });

  // The launches are ordered against nothing else, so the simulator would object to any shared byte.
  const Allocation small = busy(4_KiB, stream);
  const Allocation large = busy(10_MiB, stream);
  runtime->trim();
  EXPECT_EQ(usage().pending, 12_MiB);
  device->launch_graph(graph, StreamHandle::process_default);
  device->destroy_graph(graph);
  busy(10_MiB, runtime->make_stream());

  device->drain();
  runtime->trim();
  EXPECT_EQ(usage().reserved, 12_MiB);
}

TEST_P(UnscopedCapture, AnOutputThatIsFreedAfterTheCaptureStaysTheGraphs) {
  const Stream stream = wrap(handle);
  Allocation output;
  const GraphId graph = capture([&] { output = busy(10_MiB, stream); });
  output.reset();
  runtime->trim();
  const Allocation later = busy(10_MiB, stream);
  device->launch_graph(graph, StreamHandle::process_default);
}

TEST_P(UnscopedCapture, WhatIsFreedAfterTheCaptureIsNotTheGraphs) {
  const Stream stream = wrap(handle);
  Allocation earlier = busy(50_MiB, stream);
  capture([&] { busy(2_MiB, stream); });
  earlier.reset();
  EXPECT_EQ(runtime->trim(), 50_MiB);
}

TEST_P(UnscopedCapture, EachOfTwoCapturesInARowHasItsOwnMemory) {
  const Stream stream = wrap(handle);
  const GraphId first = capture([&] { busy(10_MiB, stream); });
  const GraphId second = capture([&] { busy(10_MiB, stream); });
  device->launch_graph(first, handle);
  device->launch_graph(second, StreamHandle::process_default);
  device->destroy_graph(first);
  device->drain();
  EXPECT_EQ(runtime->trim(), 10_MiB);
}

TEST_P(UnscopedCapture, BranchesOfOneCaptureShareNoBlock) {
  const Stream origin = wrap(handle);
  const Stream branch = wrap(StreamHandle::per_thread);
  capture([&] {
    device->join_capture(branch.handle(), handle);
    EXPECT_NE(busy(10_MiB, origin).data(), busy(10_MiB, branch).data());
  });
}

TEST_P(UnscopedCapture, TheStreamMayBeDestroyedOnceTheCaptureHasEnded) {
  const GraphId graph = capture([&] { busy(10_MiB, wrap(handle)); });
  device->destroy_stream(std::exchange(handle, {}));
  busy(90_MiB, runtime->make_stream());
  device->launch_graph(graph, StreamHandle::process_default);
  EXPECT_EQ(runtime->trim(), 90_MiB);
}

TEST_P(UnscopedCapture, ALoopOfGraphsFitsTheMemoryOfOne) {
  const Stream stream = wrap(handle);
  for (int round = 0; round < 5; ++round) {
    const GraphId graph = capture([&] { busy(60_MiB, stream); });
    device->launch_graph(graph, handle);
    EXPECT_THAT(oom(60_MiB, stream), testing::HasSubstr("held by CUDA graphs"));
    device->launch_graph(graph, handle);
    device->destroy_graph(graph);
    busy(60_MiB, stream);
    runtime->trim();
  }
}

TEST_P(UnscopedCapture, AnEarlierBlockThatIsNamedFirstThingIsTheGraphs) {
  const Stream stream = wrap(handle);
  Allocation earlier = runtime->allocate(10_MiB, runtime->make_stream());
  const GraphId graph = capture([&] {
    runtime->use_on(earlier.data(), stream);
    write(stream, earlier);
  });
  earlier.reset();
  EXPECT_EQ(runtime->trim(), 0);
  device->launch_graph(graph, handle);
}

TEST_P(UnscopedCapture, BuffersWorkAgainAsSoonAsItHasEnded) {
  const Stream writer = runtime->bare_stream(StreamHandle::process_default);
  const Buffer<float> buffer = runtime->buffer<float>(16);
  std::ignore = buffer.overwrite(writer);
  capture([&] { busy(2_MiB, wrap(handle)); });
  EXPECT_NO_THROW(std::ignore = buffer.read(runtime->make_stream()));
}

using FrameworkCapture = Simulated;

TEST_F(FrameworkCapture, ItReusesWhatTheWarmUpLeftAsTheFrameworksOwnPoolWould) {
  Runtime& runtime = start({.limit = 100_MiB});
  const Stream stream = runtime.framework_stream(StreamHandle::per_thread);
  const void* warm_up = busy(80_MiB, stream).data();
  device->begin_capture(stream.handle());
  EXPECT_EQ(busy(80_MiB, stream).data(), warm_up);
  device->launch_graph(device->end_capture(stream.handle()), stream.handle());
}

TEST_F(FrameworkCapture, AnEarlierBlockIsTheGraphsIfFreedOrNamedDuringTheCapture) {
  Runtime& runtime = start();
  const Stream stream = runtime.framework_stream(StreamHandle::per_thread);
  Allocation freed = runtime.allocate(2_MiB, stream);
  Allocation named = runtime.allocate(4_MiB, stream);
  device->begin_capture(stream.handle());
  write(stream, freed);
  write(stream, named);
  runtime.use_on(named.data(), stream);
  freed.reset();
  const GraphId graph = device->end_capture(stream.handle());
  named.reset();
  EXPECT_EQ(runtime.trim(), 0);
  device->launch_graph(graph, stream.handle());
}

using RacingCapture = Simulated;

TEST_F(RacingCapture, IsNotBrokenByAQueryOfItsStream) {
  Runtime& runtime = start();
  for (int begins_at = 0; begins_at < 3; ++begins_at) {
    const Stream captured = runtime.make_stream();
    const Stream other = runtime.make_stream();
    busy(100_MiB, captured).reset();

    // The hook announces a capture just before the driver begins it.
    const auto handle = static_cast<std::uintptr_t>(captured.handle());
    open_captures::add(handle);
    int calls = 0;
    device->set_intruder([&] {
      if (calls++ == begins_at) device->begin_capture(captured.handle());
    });
    busy(100_MiB, other).reset();
    device->set_intruder({});
    EXPECT_NO_THROW(device->end_capture(captured.handle())) << begins_at;
    open_captures::remove(handle);
    runtime.trim();
  }
}

}  // namespace
}  // namespace tidemark::test
