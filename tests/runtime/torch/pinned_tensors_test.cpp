#include "bindings/torch/pinned/pinned_tensors.hpp"

#include <memory>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/open_captures.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

class PinnedTensorsTest : public Simulated {
 protected:
  void SetUp() override {
    tensors = std::make_unique<pytorch::PinnedTensors>(start({.host_limit = 64_MiB}));
    stream = device->create_stream();
  }

  void TearDown() override {
    device->destroy_stream(stream);
    tensors.reset();
    Simulated::TearDown();
  }

  void* take(std::size_t bytes) {
    void* const block = tensors->try_allocate(bytes);
    device->host_access(block, bytes);
    return block;
  }

  /// A block that a stream has yet to read.
  void* in_use_on(StreamHandle reader) {
    void* const block = take(4_MiB);
    device->launch(reader, block, 4_MiB, Access::read);
    EXPECT_TRUE(tensors->use_on(block, *device, reader));
    return block;
  }

  pytorch::host_abi::Stats stats() {
    pytorch::host_abi::Stats all{.segments_by_size = std::vector<std::int64_t>(64)};
    tensors->stats().add_to(all);
    return all;
  }

  std::unique_ptr<pytorch::PinnedTensors> tensors;
  StreamHandle stream{};
};

TEST_F(PinnedTensorsTest, ABlockThatNoStreamUsedIsReusedAtOnce) {
  tensors->free(in_use_on(stream));
  for (const std::size_t bytes : {4_MiB, std::size_t{32}}) {
    void* const block = take(bytes);
    tensors->free(block);
    EXPECT_EQ(take(bytes), block);
    tensors->free(block);
  }
  device->synchronize(stream);
}

TEST_F(PinnedTensorsTest, ABlockWaitsForEveryStreamsWorkFromBeforeTheFreeAndNoLater) {
  const StreamHandle other = device->create_stream();
  void* const block = in_use_on(other);
  tensors->use_on(block, *device, stream);
  device->launch(stream, block, 4_MiB, Access::read);
  tensors->free(block);
  device->synchronize(other);
  device->destroy_stream(other);
  void* const second = take(4_MiB);
  EXPECT_NE(second, block);

  device->synchronize(stream);
  device->launch(stream, second, 4_MiB, Access::read);
  EXPECT_EQ(take(4_MiB), block);
  device->synchronize(stream);
  for (void* each : {block, second}) tensors->free(each);
}

TEST_F(PinnedTensorsTest, AFreeDuringACaptureLeavesTheCaptureAlone) {
  void* const block = in_use_on(stream);
  device->begin_capture(stream);
  open_captures::add(1);
  tensors->free(block);
  void* const second = take(4_MiB);
  EXPECT_NE(second, block);
  device->end_capture(stream);
  open_captures::remove(1);

  device->synchronize(stream);
  EXPECT_EQ(take(4_MiB), block);
  for (void* each : {block, second}) tensors->free(each);
}

TEST_F(PinnedTensorsTest, WhatThePoolCannotServeIsLeftToPyTorch) {
  void* const block = take(60_MiB);
  EXPECT_EQ(tensors->try_allocate(0), nullptr);
  EXPECT_EQ(tensors->try_allocate(8_MiB), nullptr);
  EXPECT_FALSE(tensors->use_on(&stream, *device, stream));
  if (fork() == 0) {
    tensors->free(block);
    _exit(tensors->try_allocate(1) == nullptr ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
  tensors->free(block);
}

TEST_F(PinnedTensorsTest, EmptyingTheCacheKeepsWhatIsInUseAndTheFiguresFollow) {
  tensors->free(in_use_on(stream));
  tensors->free(take(16_MiB));
  tensors->empty_cache();
  using testing::FieldsAre;
  EXPECT_THAT(stats().block_bytes, FieldsAre(4_MiB, 20_MiB, 20_MiB, 16_MiB));
  EXPECT_THAT(stats().segment_bytes, FieldsAre(4_MiB, 20_MiB, 20_MiB, 16_MiB));
  EXPECT_THAT(stats().segments, FieldsAre(1, 2, 2, 1));
  EXPECT_EQ(stats().segments_by_size[24], 1);

  tensors->reset_accumulated_stats();
  tensors->reset_peak_stats();
  device->synchronize(stream);
  tensors->empty_cache();
  EXPECT_THAT(stats().blocks, FieldsAre(0, 1, 0, 1));
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 0);
}

}  // namespace
}  // namespace tidemark::test
