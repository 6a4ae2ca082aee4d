// PyTorch's hooks, called in the order that PyTorch calls them. The simulator objects to any unordered access.

#include "bindings/torch/tensor_memory.hpp"

#include <memory>
#include <thread>
#include <vector>

#include <unistd.h>

#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::pytorch {
namespace {

using test::GraphId;

constexpr TorchStream default_stream{StreamHandle::process_default, true};
constexpr PoolId first_pool{1, 0};
constexpr PoolId second_pool{2, 0};
constexpr std::size_t size = 10_MiB;

class Tensors : public test::Simulated {
 protected:
  void SetUp() override { memory = std::make_unique<TensorMemory>(start({.limit = 100_MiB})); }

  void TearDown() override {
    memory.reset();
    for (const StreamHandle stream : streams_) device->destroy_stream(stream);
    Simulated::TearDown();
  }

  TorchStream make_stream() { return {streams_.emplace_back(device->create_stream()), true}; }

  /// A block with a kernel queued on it.
  void* tensor(TorchStream stream) {
    void* block = memory->allocate(size, stream, {});
    device->launch(stream.handle, block, size);
    return block;
  }

  void* temporary(TorchStream stream) {
    void* block = tensor(stream);
    memory->free(block);
    return block;
  }

  void begin_capture(PoolId pool, TorchStream origin, StreamHandle branch = {}) {
    memory->begin_capture(pool, origin, [=](StreamHandle stream) { return stream == branch; });
    device->begin_capture(origin.handle);
  }

  GraphId end_capture(PoolId pool, TorchStream origin) {
    const GraphId graph = device->end_capture(origin.handle);
    memory->end_capture(pool);
    return graph;
  }

  /// Nothing is left behind, and nothing is unmapped under a kernel.
  void expect_all_returned() {
    memory->runtime().trim();
    EXPECT_EQ(usage().reserved, 0);
  }

  std::unique_ptr<TensorMemory> memory;

 private:
  std::vector<StreamHandle> streams_;
};

TEST_F(Tensors, NoBytesAreNullAndAShortageThrows) {
  EXPECT_EQ(memory->allocate(0, default_stream, {}), nullptr);
  memory->record_stream(nullptr, default_stream);
  memory->free(nullptr);
  EXPECT_THAT(test::message_of<OutOfMemory>([&] { return memory->allocate(101_MiB, default_stream, "logits"); }),
              testing::HasSubstr("logits"));
  EXPECT_EQ(temporary(default_stream), temporary(default_stream));
}

TEST_F(Tensors, ARecordedStreamKeepsTheBlockAndForeignMemoryIsIgnored) {
  const TorchStream side = make_stream();
  void* batch = memory->allocate(size, side, {});
  device->launch(default_stream.handle, batch, size);
  memory->record_stream(batch, default_stream);
  memory->free(batch);
  EXPECT_NE(temporary(side), batch);

  int wrapped = 0;
  EXPECT_NO_THROW(memory->record_stream(&wrapped, side));
  expect_all_returned();
}

TEST_F(Tensors, AStreamOfAnotherDeviceKeepsTheBlock) {
  const auto peer = device->make_peer({});
  device->open_pages_to(*peer);
  void* block = memory->allocate(size, default_stream, {});
  memory->record_peer_stream(block, *peer, StreamHandle::process_default);
  peer->launch(StreamHandle::process_default, block, size);
  memory->free(block);
  EXPECT_NE(temporary(default_stream), block);
  expect_all_returned();
}

TEST_F(Tensors, AnExternalStreamMayBeDestroyedBeforeItsTensorsAreFreed) {
  const TorchStream external{device->create_stream()};
  void* block = tensor(external);
  device->destroy_stream(external.handle);
  memory->free(block);
  const TorchStream successor = make_stream();
  ASSERT_EQ(successor.handle, external.handle);
  EXPECT_NE(temporary(successor), block);
  expect_all_returned();
}

TEST_F(Tensors, EmptyingTheCacheWaitsEvenForAStreamThatWasNotRecorded) {
  void* block = memory->allocate(size, make_stream(), {});
  device->launch(default_stream.handle, block, size);
  memory->free(block);
  memory->empty_cache();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Tensors, TheRoomIsBoundedByTheLimitAndByOtherProcesses) {
  void* block = tensor(default_stream);
  temporary(default_stream);
  EXPECT_EQ(memory->room(), 90_MiB);
  device->occupy(1_GiB - 50_MiB);
  EXPECT_EQ(memory->room(), 40_MiB);
  memory->free(block);
}

TEST_F(Tensors, ASharedPoolLastsUntilItsLastGraphAndItsReplaysOnAnyStream) {
  const TorchStream origin = make_stream();
  begin_capture(first_pool, origin);
  void* scratch = temporary(origin);
  memory->empty_cache();
  end_capture(first_pool, origin);
  begin_capture(first_pool, origin);
  EXPECT_EQ(temporary(origin), scratch);
  const GraphId second = end_capture(first_pool, origin);

  memory->release_pool(first_pool);
  memory->empty_cache();
  EXPECT_EQ(usage().pending, size);
  device->launch_graph(second, make_stream().handle);
  memory->release_pool(first_pool);
  temporary(origin);
  expect_all_returned();
}

TEST_F(Tensors, AnOutputThatIsDroppedBetweenCapturesServesThePoolsNextGraph) {
  const TorchStream origin = make_stream();
  for (int graph = 0; graph < 20; ++graph) {
    begin_capture(first_pool, origin);
    void* output = tensor(origin);
    device->launch_graph(end_capture(first_pool, origin), default_stream.handle);
    memory->free(output);
    device->drain();
  }
  EXPECT_EQ(usage(), (Ledger{.reserved = size, .pending = size}));
  for (int graph = 0; graph < 20; ++graph) memory->release_pool(first_pool);
  expect_all_returned();
}

TEST_F(Tensors, OnlyStreamsThatJoinACaptureAllocateFromItsPool) {
  const TorchStream origin = make_stream();
  const TorchStream branch = make_stream();
  const TorchStream stranger = make_stream();
  begin_capture(first_pool, origin, branch.handle);
  device->begin_capture(branch.handle);
  device->begin_capture(stranger.handle);
  void* captured = temporary(branch);
  temporary(stranger);
  temporary(default_stream);
  device->destroy_graph(device->end_capture(stranger.handle));
  const GraphId graph = device->end_capture(branch.handle);
  end_capture(first_pool, origin);
  memory->empty_cache();
  EXPECT_EQ(usage().pending, size);

  device->launch_graph(graph, origin.handle);
  EXPECT_NE(temporary(branch), captured);
  memory->release_pool(first_pool);
  expect_all_returned();
}

TEST_F(Tensors, AGraphsOutputMayBeUsedAnywhereAfterTheGraphIsGone) {
  const TorchStream external{make_stream().handle};
  for (const TorchStream origin : {make_stream(), external}) {
    begin_capture(first_pool, origin);
    void* output = tensor(origin);
    end_capture(first_pool, origin);
    memory->release_pool(first_pool);
    memory->empty_cache();

    device->launch(default_stream.handle, output, size);
    memory->free(output);
    expect_all_returned();
  }
}

TEST_F(Tensors, ACaptureThatFailedAndWasNeverEndedLeaksNothing) {
  const TorchStream origin = make_stream();
  memory->begin_capture(first_pool, origin, {});
  std::thread{[&] { temporary(default_stream); }}.join();  // to which it must not look like a failure yet
  device->begin_capture(origin.handle);
  temporary(origin);
  EXPECT_EQ(usage().pending, size);
  device->end_capture(origin.handle);

  begin_capture(second_pool, origin);
  temporary(origin);
  device->end_capture(origin.handle);
  memory->empty_cache();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_F(Tensors, ReleasingACaptureThatFailedLeavesThePoolToItsOtherGraphs) {
  const TorchStream origin = make_stream();
  const auto fail = [&] {
    begin_capture(first_pool, origin);
    device->end_capture(origin.handle);
    memory->empty_cache();
  };
  fail();
  begin_capture(first_pool, origin);
  void* scratch = temporary(origin);
  const GraphId graph = end_capture(first_pool, origin);
  fail();

  for (int failure = 0; failure < 2; ++failure) {
    memory->release_pool(first_pool);
    memory->empty_cache();
    ASSERT_EQ(usage().pending, size);
  }
  device->launch_graph(graph, origin.handle);
  EXPECT_NE(temporary(default_stream), scratch);
  memory->release_pool(first_pool);
  expect_all_returned();
}

TEST_F(Tensors, EachThreadsDefaultStreamReusesOnlyItsOwnBlocks) {
  const TorchStream per_thread{StreamHandle::per_thread};
  void* first = temporary(per_thread);
  std::thread{[&] { EXPECT_NE(temporary(per_thread), first); }}.join();
  EXPECT_EQ(temporary(per_thread), first);
  expect_all_returned();
}

TEST_F(Tensors, AnExternalStreamReusesItsBlocksAtOnce) {
  const TorchStream external{make_stream().handle};
  EXPECT_EQ(temporary(external), temporary(external));
}

TEST_F(Tensors, RecordingATensorsOwnStreamDelaysNothing) {
  for (const TorchStream stream : {default_stream, make_stream(), TorchStream{make_stream().handle}}) {
    void* block = tensor(stream);
    memory->record_stream(block, stream);
    memory->free(block);
    EXPECT_EQ(temporary(stream), block);
  }
}

TEST_F(Tensors, ARecordedBlockWaitsForThatStreamAloneUnlessItIsAGreenContextsDefault) {
  const TorchStream side = make_stream();
  tensor(make_stream());  // unrelated work, which never finishes
  for (const bool green : {false, true}) {
    void* block = memory->allocate(size, side, {});
    memory->record_stream(block, default_stream);
    device->set_other_context(green);
    memory->free(block);
    EXPECT_EQ(temporary(side) == block, !green);
  }
}

TEST_F(Tensors, ACaptureThatPyTorchKnowsNothingOfKeepsItsMemory) {
  const TorchStream stream = make_stream();
  device->begin_capture(stream.handle);
  temporary(stream);
  const GraphId graph = device->end_capture(stream.handle);
  memory->empty_cache();
  temporary(default_stream);
  device->launch_graph(graph, stream.handle);
}

TEST(TensorsOnTheHost, ThreadsShareStreamsAndTensors) {
  Runtime runtime{make_host_device(256_MiB), {}};
  const Stream side = runtime.make_stream();
  TensorMemory memory{runtime};
  const auto work = [&](TorchStream own, TorchStream other) {
    for (std::size_t round = 1; round <= 200; ++round) {
      void* block = memory.allocate(round * 8_KiB, own, {});
      memory.record_stream(block, other);
      memory.free(block);
      if (round % 50 == 0) memory.empty_cache();
    }
  };
  std::thread backward{work, TorchStream{side.handle(), true}, default_stream};
  work(default_stream, {side.handle(), true});
  backward.join();
  memory.empty_cache();
  EXPECT_EQ(runtime.stats().frees, 400);
  EXPECT_EQ(runtime.stats().bytes.reserved, 0);
}

TEST(TensorsDeathTest, AForkedChildFreesNothingAndIsToldWhyItCannotAllocate) {
  Runtime runtime{make_host_device(64_MiB), {}};
  TensorMemory memory{runtime};
  void* block = memory.allocate(4_KiB, default_stream, {});
  const auto in_child = [&] {
    memory.record_stream(block, default_stream);
    memory.free(block);
    memory.release_pool(first_pool);
    memory.empty_cache();
    diagnose(test::message_of<SystemError>([&] { return memory.allocate(4_KiB, default_stream, {}); }));
    _exit(0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "forked from");
  memory.free(block);
}

}  // namespace
}  // namespace tidemark::pytorch
