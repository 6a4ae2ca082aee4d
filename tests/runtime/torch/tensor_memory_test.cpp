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

constexpr TorchStream default_stream{StreamHandle::process_default, true};
constexpr abi::PoolId first_pool{1, 0};
constexpr abi::PoolId second_pool{2, 0};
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
  void* tensor(TorchStream stream, std::size_t bytes = size) {
    void* block = memory->allocate(bytes, stream, {});
    device->launch(stream.handle, block, bytes);
    return block;
  }

  void* temporary(TorchStream stream, std::size_t bytes = size) {
    void* block = tensor(stream, bytes);
    memory->free(block);
    return block;
  }

  PrivatePools& pools() const { return memory->private_pools(); }

  /// As a CUDAGraph does.
  void open_pool_for_capture(abi::PoolId pool, TorchStream origin) {
    pools().begin(pool, origin.handle,
                  [this](StreamHandle stream) { return device->capture_of(stream) != CaptureId::none; });
  }

  void begin_capture(abi::PoolId pool, TorchStream origin) {
    open_pool_for_capture(pool, origin);
    device->begin_capture(origin.handle);
  }

  void end_capture(abi::PoolId pool, TorchStream origin) {
    device->destroy_graph(device->end_capture(origin.handle));
    pools().end(pool);
  }

  /// A request that makes the pool look at another stream's memory, which takes an event for the whole context.
  void miss() {
    temporary(make_stream(), 40_MiB);
    temporary(make_stream(), 40_MiB);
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

TEST_F(Tensors, AreRoundedToADivisionOfAPowerOfTwoOnRequest) {
  const auto occupied = [&](std::size_t bytes, std::size_t divisions) {
    void* block = memory->allocate(bytes, default_stream, {.granularity = granularity_for(bytes, divisions)});
    const detail::BlockSum live = memory->pool().figures().all.live;
    memory->free(block);
    EXPECT_EQ(live.requested, bytes);
    return live.occupied;
  };
  EXPECT_EQ(occupied(41_MiB, 0), 41_MiB);
  EXPECT_EQ(occupied(41_MiB, 1), 41_MiB);
  EXPECT_EQ(occupied(41_MiB, 4), 48_MiB);
  EXPECT_EQ(occupied(41_MiB, 8), 44_MiB);
  EXPECT_EQ(occupied(32_MiB, 2), 32_MiB);
  EXPECT_EQ(occupied(9_KiB, 2), 12_KiB);
  EXPECT_EQ(occupied(1200, 4), 1536);
  EXPECT_THROW(occupied(std::size_t{1} << 59, 2), OutOfMemory);
}

TEST_F(Tensors, NoBytesAreNullAndAShortageThrows) {
  EXPECT_EQ(memory->allocate(0, default_stream, {}), nullptr);
  memory->record_stream(nullptr, default_stream);
  memory->free(nullptr);
  EXPECT_THAT(test::message_of<OutOfMemory>([&] { return memory->allocate(101_MiB, default_stream, {"logits"}); }),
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

TEST_F(Tensors, ARecordedBlockComesBackAsSoonAsTheWorkFromBeforeItsFreeIsDone) {
  const TorchStream side = make_stream();
  void* batch = memory->allocate(512, side, {});
  device->launch(default_stream.handle, batch, 512);
  memory->record_stream(batch, default_stream);
  memory->free(batch);
  EXPECT_NE(temporary(side, 512), batch);

  device->launch(default_stream.handle, nullptr, 0);
  const std::size_t calls = device->calls();
  temporary(side, 512);
  EXPECT_LE(device->calls(), calls + 1);

  device->advance(default_stream.handle, 2);  // the use and the event behind it, but not the later kernel
  void* again = memory->allocate(2048, side, {});
  EXPECT_EQ(usage().pending, 0);
  memory->free(again);
  expect_all_returned();
}

TEST_F(Tensors, WhileAGraphLivesAnAddressDoesNotDependOnTheOrderOfEarlierFrees) {
  const TorchStream origin = make_stream();
  void* weight = tensor(default_stream, 512);
  for (void* block : {tensor(default_stream, 8), tensor(default_stream, 4_KiB)}) memory->free(block);
  begin_capture(first_pool, origin);
  end_capture(first_pool, origin);

  const auto generate = [&] {
    temporary(default_stream, 8);
    std::vector<void*> cache;
    for (const std::size_t bytes : {8_KiB, 1_KiB, 1_KiB, 1_KiB, 100_KiB})
      cache.push_back(tensor(default_stream, bytes));
    for (void* block : cache) memory->free(block);
    return cache;
  };
  const std::vector<void*> first = generate();
  EXPECT_EQ(generate(), first);
  memory->free(weight);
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

TEST_F(Tensors, EmptyingTheCacheKeepsPinnedMemory) {
  Runtime& runtime = memory->runtime();
  runtime.allocate(size, runtime.make_stream("copies"), {.kind = MemoryKind::pinned}).reset();
  temporary(default_stream);
  EXPECT_EQ(memory->empty_cache(), size);
  EXPECT_GE(runtime.stats(MemoryKind::pinned).bytes.reserved, size);
}

TEST_F(Tensors, TheRoomIsBoundedByTheLimitAndByOtherProcesses) {
  void* block = tensor(default_stream);
  temporary(default_stream);
  EXPECT_EQ(memory->room(), 90_MiB);
  device->occupy(1_GiB - 50_MiB);
  EXPECT_EQ(memory->room(), 40_MiB);
  memory->free(block);
}

TEST_F(Tensors, OnlyRequestsThatAFilterAcceptsBelongToAPool) {
  const TorchStream origin = make_stream();
  EXPECT_FALSE(pools().any_open());
  begin_capture(first_pool, origin);
  EXPECT_TRUE(pools().takes(origin.handle));
  EXPECT_FALSE(pools().takes(default_stream.handle));
  end_capture(first_pool, origin);
  EXPECT_FALSE(pools().any_open());
}

TEST_F(Tensors, AMissOrAnEmptiedCacheLeavesACaptureAlone) {
  const TorchStream origin = make_stream();
  temporary(origin);
  begin_capture(first_pool, origin);
  miss();
  EXPECT_EQ(memory->empty_cache(), 0);
  EXPECT_NE(device->capture_of(origin.handle), CaptureId::invalidated);
  end_capture(first_pool, origin);
  expect_all_returned();
}

TEST_F(Tensors, ACaptureOutlastsThePoolThatAConditionalNodeRestarts) {
  const TorchStream origin = make_stream();
  begin_capture(first_pool, origin);
  pools().end(first_pool);
  miss();
  open_pool_for_capture(first_pool, origin);
  EXPECT_TRUE(pools().any_capture());
  EXPECT_NE(device->capture_of(origin.handle), CaptureId::invalidated);
  end_capture(first_pool, origin);
  EXPECT_FALSE(pools().any_capture());
}

TEST_F(Tensors, AMemPoolIsNoCapture) {
  temporary(default_stream);
  pools().begin(first_pool, default_stream.handle, [](StreamHandle /*stream*/) { return true; });
  EXPECT_TRUE(pools().takes(default_stream.handle));
  EXPECT_EQ(memory->empty_cache(), size);
}

TEST_F(Tensors, AStreamKeepsItsFreedMemoryWhileAGraphLives) {
  const TorchStream origin = make_stream();
  begin_capture(first_pool, origin);
  end_capture(first_pool, origin);
  void* dropped = temporary(default_stream, 40_MiB);
  device->drain();
  void* other = tensor(origin, 40_MiB);
  EXPECT_NE(other, dropped);

  pools().forget(first_pool);
  EXPECT_EQ(temporary(origin, 40_MiB), dropped);
  memory->free(other);
}

TEST_F(Tensors, AUseThatIsRecordedInACaptureDelaysNothing) {
  const TorchStream origin = make_stream();
  void* input = tensor(default_stream);
  begin_capture(first_pool, origin);
  memory->record_stream(input, origin);
  memory->free(input);
  end_capture(first_pool, origin);
  EXPECT_EQ(usage().pending, 0);
}

TEST_F(Tensors, ACaptureThatFailedAndWasNeverEndedIsForgotten) {
  const TorchStream origin = make_stream();
  open_pool_for_capture(first_pool, origin);
  std::thread{[&] { EXPECT_TRUE(pools().any_capture()); }}.join();  // to which it must not look like a failure yet
  device->begin_capture(origin.handle);
  device->end_capture(origin.handle);

  begin_capture(second_pool, origin);
  device->end_capture(origin.handle);
  temporary(origin);
  EXPECT_EQ(memory->empty_cache(), size);
}

TEST_F(Tensors, TheFrameworksOwnMemoryCountsAgainstTheLimit) {
  memory->pool().set_outside({.reserved = 60_MiB});
  EXPECT_EQ(memory->room(), 40_MiB);
  EXPECT_EQ(memory->try_allocate(42_MiB, default_stream, {}), nullptr);
  EXPECT_EQ(memory->runtime().stats().ooms, 0);
  EXPECT_THAT(test::message_of<OutOfMemory>([&] { return tensor(default_stream, 42_MiB); }),
              testing::HasSubstr("60.0 MiB in the framework's private pools"));
  EXPECT_EQ(memory->runtime().stats().limit, 100_MiB);
  memory->pool().set_outside({});
  temporary(default_stream, 100_MiB);
}

TEST_F(Tensors, ALowerLimitTrimsAndAHigherOneReachesBeyondTheFirstAddresses) {
  void* kept = tensor(default_stream);
  temporary(default_stream, 80_MiB);
  memory->pool().force_limit(30_MiB);
  EXPECT_EQ(usage().reserved, 30_MiB);
  memory->pool().force_limit(0);
  EXPECT_EQ(usage().reserved, size);
  EXPECT_THROW(tensor(default_stream, 512), OutOfMemory);

  memory->pool().force_limit(Limit::share(1));
  std::vector<void*> blocks{kept, tensor(default_stream, 700_MiB)};
  while (blocks.size() < 250) blocks.push_back(tensor(default_stream, 1_MiB));
  for (void* block : blocks) {
    EXPECT_TRUE(memory->pool().holds(block));
    memory->free(block);
  }
  expect_all_returned();
}

TEST_F(Tensors, AnExternalStreamMayTurnOutToBeOneOfPyTorchs) {
  const TorchStream lasting = make_stream();
  void* block = temporary({lasting.handle});
  EXPECT_EQ(temporary(lasting), block);
  EXPECT_EQ(temporary({lasting.handle}), block);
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
  const test::GraphId graph = device->end_capture(stream.handle);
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
    memory.empty_cache();
    diagnose(test::message_of<SystemError>([&] { return memory.allocate(4_KiB, default_stream, {}); }));
    _exit(0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "forked from");
  memory.free(block);
}

}  // namespace
}  // namespace tidemark::pytorch
