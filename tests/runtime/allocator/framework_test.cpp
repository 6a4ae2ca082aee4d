// Streams with the contract of PyTorch's and CuPy's pools.

#include <thread>
#include <vector>

#include "tidemark/open_captures.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

class Framework : public Simulated {
 protected:
  void TearDown() override {
    for (const StreamHandle handle : handles_) device->destroy_stream(handle);
    Simulated::TearDown();
  }

  Stream make_stream(Runtime& runtime) {
    return runtime.framework_stream(handles_.emplace_back(device->create_stream()));
  }

  /// Frees a block of `owner` while an unannounced kernel on the default stream is still to write it.
  const void* free_under_a_kernel(Runtime& runtime, std::size_t bytes, const Stream& owner) {
    const Allocation block = runtime.allocate(bytes, owner);
    device->launch(StreamHandle::process_default, block.data(), bytes);
    return block.data();
  }

 private:
  std::vector<StreamHandle> handles_;
};

TEST_F(Framework, AStreamReusesItsOwnBlocksAtOnceWithNoDriverCall) {
  const Stream stream = make_stream(start());
  for (const std::size_t bytes : {4_KiB, 64_MiB}) {
    const void* first = busy(bytes, stream).data();
    const std::size_t calls = device->calls();
    for (int round = 0; round < 10; ++round) EXPECT_EQ(busy(bytes, stream).data(), first);
    EXPECT_EQ(device->calls(), calls);
  }
}

TEST_F(Framework, AnotherStreamGetsABlockOnlyAfterAllOfTheContextsWork) {
  Runtime& runtime = start();
  const Stream owner = make_stream(runtime);
  const void* freed = free_under_a_kernel(runtime, 100_MiB, owner);
  const Allocation early = busy(100_MiB, runtime.make_stream());
  EXPECT_NE(early.data(), freed);
  EXPECT_EQ(device->host_waits() + device->stream_waits(), 0);

  device->drain();
  EXPECT_EQ(busy(100_MiB, make_stream(runtime)).data(), freed);
}

TEST_F(Framework, SynchronisedStreamsTakeTurnsWithOneBlock) {
  Runtime& runtime = start({}, {.capacity = 64_GiB});
  std::vector<Stream> streams;
  while (streams.size() < 8) {
    busy(4_GiB, streams.emplace_back(make_stream(runtime)));
    streams.back().synchronize();
  }
  EXPECT_EQ(runtime.stats().peak_reserved, 4_GiB);
}

TEST_F(Framework, TrimAndTheLimitWaitForTheUnannouncedKernel) {
  Runtime& runtime = start({.limit = 100_MiB});
  const Stream owner = make_stream(runtime);
  free_under_a_kernel(runtime, 100_MiB, owner);
  EXPECT_EQ(runtime.trim(), 100_MiB);
  const void* freed = free_under_a_kernel(runtime, 100_MiB, owner);
  EXPECT_EQ(busy(100_MiB, make_stream(runtime)).data(), freed);
}

TEST_F(Framework, AHoleIsStitchedOnlyAfterAllOfTheContextsWork) {
  for (const std::size_t limit : {1_GiB, 250_MiB}) {
    Runtime& runtime = start({.limit = limit});
    const Stream stream = runtime.framework_stream(StreamHandle::per_thread);
    Allocation hole = runtime.allocate(100_MiB, stream);
    const Allocation kept = runtime.allocate(50_MiB, stream);
    device->launch(StreamHandle::process_default, hole.data(), hole.size());
    hole.reset();
    busy(200_MiB, stream);
    EXPECT_EQ(usage().reserved, std::min(limit, 350_MiB));
    EXPECT_EQ(device->host_waits(), 0);
    EXPECT_THAT(device->violations(), testing::IsEmpty());
  }
}

TEST_F(Framework, InAGreenContextTheHostWaitsAsTheDefaultStreamIsAnother) {
  Runtime& runtime = start({.limit = 100_MiB});
  busy(100_MiB, make_stream(runtime));
  device->set_other_context(true);
  busy(100_MiB, runtime.framework_stream(StreamHandle::process_default));
  EXPECT_EQ(device->stream_waits(), 0);
  EXPECT_EQ(device->host_waits(), 1);
}

TEST_F(Framework, ANewStreamWithTheSameHandleInheritsNothingInFlight) {
  Runtime& runtime = start();
  const StreamHandle handle = device->create_stream();
  const Stream stream = runtime.framework_stream(handle);
  Allocation late = busy(4_MiB, stream);
  const std::vector<const void*> in_flight{late.data(), busy(4_MiB, stream).data(), busy(4_KiB, stream).data()};
  device->destroy_stream(handle);

  ASSERT_EQ(device->create_stream(), handle);
  EXPECT_THAT(in_flight, testing::Not(testing::Contains(busy(4_KiB, stream).data())));
  late.reset();
  EXPECT_THAT(in_flight, testing::Not(testing::Contains(busy(4_MiB, stream).data())));
  device->destroy_stream(handle);
  runtime.trim();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Framework, ThreadsThatShareAWrapperOfThePerThreadStreamShareNoBlockInFlight) {
  const Stream stream = start().framework_stream(StreamHandle::per_thread);
  const void* first = busy(4_MiB, stream).data();
  std::jthread{[&] { EXPECT_NE(busy(4_MiB, stream).data(), first); }}.join();
}

TEST_F(Framework, StreamsComeAndGoWithoutEnd) {
  Runtime& runtime = start();
  for (int round = 0; round < 20'000; ++round) {
    const StreamHandle handle = device->create_stream();
    busy(4_KiB, runtime.framework_stream(handle));
    device->synchronize(handle);
    device->destroy_stream(handle);
  }
  EXPECT_LE(runtime.stats().peak_reserved, 34_MiB);
}

TEST_F(Framework, StreamsThatComeAndGoBesideAnEndlessKernelStayBoundedAndNeverWait) {
  Runtime& runtime = start();
  const Allocation endless = busy(4_KiB, make_stream(runtime));
  const StreamHandle handle = device->create_stream();
  const Stream stream = runtime.framework_stream(handle);
  for (int round = 0; round < 1000; ++round) {
    busy(10_MiB, stream);
    stream.synchronize();
    device->destroy_stream(handle);
    ASSERT_EQ(device->create_stream(), handle);
  }
  EXPECT_LE(runtime.stats().peak_reserved, 17 * 10_MiB + 2_MiB);
  EXPECT_EQ(device->stream_waits(), 0);
  device->destroy_stream(handle);
}

TEST_F(Framework, ACaptureReusesWhatWasStillInUseAsItBegan) {
  Runtime& runtime = start({.limit = 100_MiB});
  const Stream stream = make_stream(runtime);
  busy(80_MiB, make_stream(runtime));
  const GraphMemory memory = runtime.make_graph_memory();
  const CaptureScope scope = memory.capture(stream);
  device->begin_capture(stream.handle());
  EXPECT_NO_THROW(busy(60_MiB, stream));
  device->end_capture(stream.handle());
}

TEST_F(Framework, ABlockThatIsFreedDuringACaptureKeepsNoIdleNeighbourFromIt) {
  Runtime& runtime = start({.limit = 100_MiB});
  const Stream stream = make_stream(runtime);
  const Stream other = make_stream(runtime);
  Allocation input = runtime.allocate(2_MiB, other);
  runtime.allocate(80_MiB, other).reset();
  const GraphMemory memory = runtime.make_graph_memory();
  const CaptureScope scope = memory.capture(stream);
  device->begin_capture(stream.handle());
  input.reset();
  EXPECT_NO_THROW(busy(60_MiB, stream));
  device->end_capture(stream.handle());
}

TEST_F(Framework, NoEventForTheContextBreaksACaptureThatOnlyTheHooksHaveSeen) {
  Runtime& runtime = start();
  busy(100_MiB, make_stream(runtime));
  open_captures::add(1);
  device->begin_capture(StreamHandle::per_thread);
  busy(100_MiB, make_stream(runtime));
  device->end_capture(StreamHandle::per_thread);
  open_captures::remove(1);
  EXPECT_EQ(runtime.trim(), 200_MiB);
}

TEST_F(Framework, WhileAGraphLivesAStreamKeepsWhatItFreesAsInTheFrameworksOwnPool) {
  Runtime& runtime = start();
  const Stream stream = make_stream(runtime);
  Allocation input = runtime.allocate(100_MiB, stream);
  device->begin_capture(stream.handle());
  write(stream, input);
  busy(4_KiB, stream);
  const GraphId graph = device->end_capture(stream.handle());
  const void* dropped = input.data();
  input.reset();
  const Stream other = make_stream(runtime);
  const Allocation bystander = runtime.allocate(100_MiB, other);
  EXPECT_NE(bystander.data(), dropped);

  device->destroy_graph(graph);
  EXPECT_EQ(runtime.allocate(100_MiB, other).data(), dropped);
}

TEST_F(Framework, WrappingAStreamInTheMiddleOfItsCaptureDoesNotBreakThat) {
  Runtime& runtime = start();
  busy(4_KiB, make_stream(runtime));
  device->begin_capture(StreamHandle::per_thread);
  busy(4_KiB, runtime.framework_stream(StreamHandle::per_thread));
  device->end_capture(StreamHandle::per_thread);
}

TEST_F(Framework, APeersCopyOutlastsTheFree) {
  Runtime& runtime = start();
  const auto other_device = device->make_peer({});
  Runtime other{other_device, {}};
  runtime.share_with(other);
  const Stream owner = make_stream(runtime);
  Allocation source = runtime.allocate(100_MiB, owner);
  const void* freed = source.data();
  other_device->launch(StreamHandle::process_default, freed, source.size());
  source.reset();

  EXPECT_NE(runtime.allocate(100_MiB, make_stream(runtime)).data(), freed);
  EXPECT_EQ(runtime.trim(), 200_MiB);
}

TEST_F(Framework, NoEventForTheContextBreaksACaptureThatCanBeSeen) {
  Runtime& runtime = start();
  const auto other_device = device->make_peer({});
  Runtime other{other_device, {}};
  other.share_with(runtime);
  const Stream here = runtime.make_stream();
  const Stream there = other.make_stream();
  busy(100_MiB, make_stream(runtime));

  device->begin_capture(here.handle());
  busy(100_MiB, make_stream(runtime));
  device->end_capture(here.handle());
  other_device->begin_capture(there.handle());
  busy(100_MiB, make_stream(runtime));
  other_device->end_capture(there.handle());
}

}  // namespace
}  // namespace tidemark::test
