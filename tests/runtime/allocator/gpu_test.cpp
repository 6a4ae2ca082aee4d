// The allocator under real kernels. Slow ones hold work in flight, so a missing fence corrupts a pattern or faults.

#include "support/gpu.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

#include "runtime/allocator/kernels.hpp"

namespace tidemark::test {
namespace {

constexpr unsigned slow = 50'000;

class Gpu : public testing::Test {
 protected:
  void SetUp() override {
    TIDEMARK_NEED_GPU();
    ASSERT_EQ(cudaMalloc(&counter_, sizeof(unsigned long long)), cudaSuccess);
    // Loading a kernel on first use waits for the device, which would hide the races that these tests look for.
    launch_delay(0, nullptr);
    launch_write_pattern(nullptr, 0, 0, nullptr);
    launch_check_pattern(nullptr, 0, 0, nullptr, nullptr);
    ASSERT_EQ(cudaMemset(counter_, 0, sizeof(unsigned long long)), cudaSuccess);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }

  void TearDown() override {
    if (counter_ == nullptr) return;
    EXPECT_EQ(mismatches(), 0);
    EXPECT_EQ(cudaFree(counter_), cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }

  /// Waits for the device, and starts the count again.
  unsigned long long mismatches() {
    unsigned long long count = 0;
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(&count, counter_, sizeof count, cudaMemcpyDeviceToHost), cudaSuccess);
    EXPECT_EQ(cudaMemset(counter_, 0, sizeof count), cudaSuccess);
    return count;
  }

  static void write(const Allocation& block, std::uint32_t seed, const Stream& stream) {
    launch_write_pattern(block.data(), block.size(), seed, native(stream));
  }
  void check(const Allocation& block, std::uint32_t seed, const Stream& stream) {
    launch_check_pattern(block.data(), block.size(), seed, static_cast<unsigned long long*>(counter_), native(stream));
  }

  /// Frees a block whose pattern is checked only after a slow kernel.
  void free_in_flight(Runtime& runtime, std::size_t bytes, std::uint32_t seed, const Stream& stream) {
    const Allocation block = runtime.allocate(bytes, stream);
    write(block, seed, stream);
    launch_delay(slow, native(stream));
    check(block, seed, stream);
  }

 private:
  void* counter_ = nullptr;
};

TEST_F(Gpu, TheseTestsWouldSeeAnUnorderedWrite) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  const Allocation block = runtime.allocate(4_MiB, a);
  write(block, 1, a);
  a.synchronize();
  launch_delay(10 * slow, native(a));
  check(block, 1, a);
  write(block, 2, b);
  EXPECT_EQ(mismatches(), 1_MiB);
}

TEST_F(Gpu, PatternsSurviveAcrossStreamsWhilePagesAreRemapped) {
  Runtime runtime{{.device = "cuda:0", .limit = 512_MiB}};
  std::vector<Stream> streams;
  while (streams.size() < 4) streams.push_back(runtime.make_stream());
  struct Slot {
    Allocation block;
    std::uint32_t seed = 0;
    std::size_t stream = 0;
  };
  std::vector<Slot> slots(64);
  std::mt19937 random{7};
  const EventHandle written = runtime.device().create_event();

  for (std::uint32_t step = 1; step <= 6000; ++step) {
    Slot& slot = slots[random() % slots.size()];
    const Stream& reader = streams[random() % 3 == 0 ? random() % streams.size() : slot.stream];
    runtime.device().record(written, streams[slot.stream].handle());
    runtime.device().wait(reader.handle(), written);
    runtime.use_on(slot.block.data(), reader);
    if (random() % 8 == 0) launch_delay(300, native(reader));
    check(slot.block, slot.seed, reader);

    slot = {.seed = step, .stream = random() % streams.size()};
    try {
      slot.block = runtime.allocate(4 + random() % (std::size_t{1} << (18 + random() % 10)), streams[slot.stream]);
    } catch (const OutOfMemory&) {
      continue;
    }
    write(slot.block, slot.seed, streams[slot.stream]);
  }
  runtime.device().destroy_event(written);
  runtime.validate();
  EXPECT_GT(runtime.stats().remapped_pages, 1000);
}

TEST_F(Gpu, HolesCannotCauseAnOomAndNoLiveBlockChanges) {
  Runtime runtime{{.device = "cuda:0", .limit = 1000_MiB}};
  const Stream stream = runtime.make_stream();
  std::vector<Allocation> blocks(500);
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    write(blocks[block] = runtime.allocate(2_MiB, stream), block, stream);
  }
  for (std::size_t block = 0; block < blocks.size(); block += 2) blocks[block].reset();
  free_in_flight(runtime, 400_MiB, 1000, stream);
  for (std::uint32_t block = 1; block < blocks.size(); block += 2) check(blocks[block], block, stream);
  EXPECT_EQ(runtime.stats().remapped_pages, 200);
}

TEST_F(Gpu, AStitchedBlockAndItsHoleTakeTurnsWithNoWait) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  for (std::uint32_t round = 0; round < 60; round += 3) {
    Allocation hole = runtime.allocate(64_MiB, stream);
    const Allocation kept = runtime.allocate(32_MiB, stream);
    write(kept, round, stream);
    write(hole, round + 1, stream);
    launch_delay(200, native(stream));
    check(hole, round + 1, stream);
    hole.reset();
    free_in_flight(runtime, 128_MiB, round + 2, stream);
    check(kept, round, stream);
  }
  EXPECT_EQ(runtime.stats().peak_reserved, 160_MiB);
}

TEST_F(Gpu, BlocksShareAnAliasWhoseRestIsTrimmed) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  std::vector<Allocation> holes;
  std::vector<Allocation> kept;
  while (kept.size() < 10) {
    holes.push_back(runtime.allocate(30_MiB, stream));
    kept.push_back(runtime.allocate(2_MiB, stream));
    write(kept.back(), 1, stream);
  }
  holes.clear();
  free_in_flight(runtime, 300_MiB, 2, stream);

  const Allocation first = runtime.allocate(90_MiB, stream);
  const Allocation second = runtime.allocate(120_MiB, stream);
  write(first, 3, stream);
  write(second, 4, stream);
  EXPECT_EQ(runtime.trim(), 90_MiB);
  free_in_flight(runtime, 90_MiB, 5, stream);
  check(first, 3, stream);
  check(second, 4, stream);
  for (const Allocation& block : kept) check(block, 1, stream);
  EXPECT_EQ(runtime.stats().peak_reserved, 320_MiB);
}

TEST_F(Gpu, AWriteFollowsTheKernelOfAStreamTwoOwnersBack) {
  Runtime runtime{{.device = "cuda:0", .limit = 8_MiB}};
  const Stream b = runtime.make_stream();
  const Stream c = runtime.make_stream();
  free_in_flight(runtime, 4_MiB, 1, runtime.make_stream());
  runtime.allocate(8_MiB, b).reset();
  free_in_flight(runtime, 8_MiB, 2, c);
  EXPECT_EQ(runtime.stats().peak_reserved, 8_MiB);
}

TEST_F(Gpu, TrimUnderASlowKernelDoesNotFault) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  free_in_flight(runtime, 64_MiB, 1, stream);
  free_in_flight(runtime, 4_KiB, 2, stream);
  EXPECT_EQ(runtime.trim(), 66_MiB);
}

TEST_F(Gpu, StreamsThatCannotBeAskedAreSafeAndStrandNothing) {
  Runtime runtime{{.device = "cuda:0", .limit = 4_MiB}};
  for (std::uint32_t round = 0; round < 3; ++round) {
    cudaStream_t handle = nullptr;
    ASSERT_EQ(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), cudaSuccess);
    free_in_flight(runtime, 4_MiB, round, runtime.bare_stream(stream_handle(handle)));
    ASSERT_EQ(cudaStreamDestroy(handle), cudaSuccess);
    std::jthread{[&] {
      free_in_flight(runtime, 4_MiB, round + 10, runtime.borrow_stream(StreamHandle::per_thread));
    }}.join();
  }
  EXPECT_EQ(runtime.trim(), 4_MiB);
}

TEST_F(Gpu, AnUploadDeliversTheOldBytesOfAFreedHostBlock) {
  Runtime runtime{{.device = "cuda:0", .host_limit = 4_MiB}};
  const Stream stream = runtime.make_stream();
  const Allocation target = runtime.allocate(4_MiB, stream);
  for (const MemoryKind kind : {MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed}) {
    Allocation staging = runtime.allocate(4_MiB, stream, {.kind = kind});
    write(staging, 5, stream);
    launch_delay(slow, native(stream));
    runtime.device().copy(target.data(), staging.data(), 4_MiB, stream.handle());
    staging.reset();
    staging = runtime.allocate(4_MiB, stream, {.kind = kind});
    std::fill_n(staging.as<char>(), 4_MiB, 0);
    check(target, 5, stream);
    EXPECT_EQ(runtime.stats(kind).peak_reserved, 4_MiB);
  }
}

TEST_F(Gpu, AGraphSurvivesAnOomAndKeepsItsBlocks) {
  Runtime runtime{{.device = "cuda:0", .limit = 64_MiB}};
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  free_in_flight(runtime, 40_MiB, 1, stream);

  std::optional<GraphMemory> memory = runtime.make_graph_memory();
  cudaGraph_t graph = nullptr;
  {
    const CaptureScope scope = memory->capture(stream);
    ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
    free_in_flight(runtime, 30_MiB, 2, stream);  // has to wait for the opening fence
    free_in_flight(runtime, 4_KiB, 3, stream);   // has to map a page
    EXPECT_THROW(runtime.allocate(63_MiB, stream).reset(), OutOfMemory);
    runtime.allocate(4_KiB, stream, {.kind = MemoryKind::pinned}).reset();
    std::jthread{[&] { free_in_flight(runtime, 20_MiB, 4, other); }}.join();
    EXPECT_EQ(runtime.trim(), 0);
    ASSERT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaSuccess);
  }

  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  for (std::uint32_t launch = 0; launch < 3; ++launch) {
    runtime.trim();
    ASSERT_EQ(cudaGraphLaunch(executable, native(stream)), cudaSuccess);
    free_in_flight(runtime, 30_MiB, 10 + launch, other);
  }
  memory.reset();
  free_in_flight(runtime, 64_MiB, 20, other);
  EXPECT_EQ(cudaGraphExecDestroy(executable), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
}

TEST_F(Gpu, AGraphThatIsCapturedWithNoScopeKeepsItsBlocksUntilItsExecutableGoes) {
  Runtime runtime{{.device = "cuda:0", .limit = 64_MiB}};
  const Stream other = runtime.make_stream();
  const Stream made = runtime.make_stream();
  for (const Stream& stream : {made, runtime.bare_stream(made.handle()), runtime.framework_stream(made.handle())}) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
    for (std::uint32_t seed = 0; seed < 3; ++seed) free_in_flight(runtime, 30_MiB, seed, stream);
    ASSERT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    ASSERT_EQ(cudaGraphDestroy(graph), cudaSuccess);

    runtime.trim();
    EXPECT_EQ(runtime.stats().bytes.pending, 30_MiB);
    ASSERT_EQ(cudaGraphLaunch(executable, native(stream)), cudaSuccess);
    free_in_flight(runtime, 30_MiB, 10, other);
    ASSERT_EQ(cudaGraphExecDestroy(executable), cudaSuccess);
    free_in_flight(runtime, 64_MiB, 20, other);
    EXPECT_EQ(runtime.trim(), 64_MiB);
  }
}

TEST_F(Gpu, ACaptureThatFailsWithNoScopeStrandsNothing) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamBeginCapture(native(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
  runtime.allocate(30_MiB, stream).reset();
  EXPECT_NE(cudaStreamQuery(native(stream)), cudaSuccess);
  runtime.allocate(40_MiB, stream).reset();
  EXPECT_EQ(cudaStreamEndCapture(native(stream), &graph), cudaErrorStreamCaptureInvalidated);
  cudaGetLastError();
  runtime.trim();
  EXPECT_EQ(runtime.stats().bytes.reserved, 0);
}

TEST_F(Gpu, LegacyIpcAcceptsSegmentsButNotPages) {
  const auto share = [](Backing backing) {
    Runtime runtime{{.device = "cuda:0", .backing = backing}};
    cudaIpcMemHandle_t handle{};
    cudaIpcGetMemHandle(&handle, runtime.allocate(4_MiB, runtime.make_stream()).data());
    return cudaGetLastError();
  };
  EXPECT_EQ(share(Backing::segments), cudaSuccess);
  EXPECT_NE(share(Backing::pages), cudaSuccess);
}

}  // namespace
}  // namespace tidemark::test
