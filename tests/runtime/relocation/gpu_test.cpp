// Overflow and sleep under real kernels.

#include "support/gpu.hpp"

#include <bit>
#include <vector>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

#include "runtime/allocator/kernels.hpp"
#include "runtime/relocation/under_load.hpp"

namespace tidemark::test {
namespace {

class MovingOnAGpu : public testing::Test {
 protected:
  void SetUp() override {
    TIDEMARK_NEED_GPU();
    ASSERT_EQ(cudaMalloc(&counter_, sizeof(unsigned long long)), cudaSuccess);
    ASSERT_EQ(cudaMemset(counter_, 0, sizeof(unsigned long long)), cudaSuccess);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }

  void TearDown() override {
    if (counter_ == nullptr) return;
    unsigned long long mismatches = 0;
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(cudaMemcpy(&mismatches, counter_, sizeof mismatches, cudaMemcpyDeviceToHost), cudaSuccess);
    EXPECT_EQ(mismatches, 0);
    EXPECT_EQ(cudaFree(counter_), cudaSuccess);
  }

  void check(const void* block, std::size_t bytes, std::uint32_t seed, cudaStream_t stream) {
    launch_check_pattern(block, bytes, seed, static_cast<unsigned long long*>(counter_), stream);
  }

  /// Captures what `queue` puts on the stream.
  template <class Queue>
  static cudaGraphExec_t capture(cudaStream_t stream, Queue queue) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), cudaSuccess);
    queue();
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    EXPECT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
    EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
    return executable;
  }

  static bool is_on_host(const void* address) {
    cudaPointerAttributes attributes{};
    EXPECT_EQ(cudaPointerGetAttributes(&attributes, address), cudaSuccess);
    return attributes.type == cudaMemoryTypeHost;
  }

 private:
  void* counter_ = nullptr;
};

TEST_F(MovingOnAGpu, ThreadsThatLaunchCopyAndFillLoseNoWord) {
  move_pages_under_load(
      "cuda:0", 16_MiB, [&](unsigned thread, void* block, std::size_t bytes, std::uint32_t seed, StreamHandle handle) {
        auto* const stream = std::bit_cast<cudaStream_t>(handle);
        if (bytes == 0) return;
        if (seed != 0) check(block, bytes, seed, stream);
        if (thread == 0) {
          ASSERT_EQ(cudaMemsetAsync(block, 0, bytes, stream), cudaSuccess);
        }
        launch_write_pattern(block, bytes, seed + 1, stream);
        if (thread == 1 && seed % 16 == 0) {
          std::vector<std::byte> pageable(bytes);
          ASSERT_EQ(cudaMemcpyAsync(pageable.data(), block, bytes, cudaMemcpyDeviceToHost, stream), cudaSuccess);
          launch_write_pattern(block, bytes, 0, stream);
          ASSERT_EQ(cudaMemcpyAsync(block, pageable.data(), bytes, cudaMemcpyHostToDevice, stream), cudaSuccess);
          ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
        }
        if (thread == 2 && seed % 64 == 0) {
          cudaGraphExec_t graph = capture(stream, [&] { check(block, bytes, seed + 1, stream); });
          for (int launch = 0; launch < 20; ++launch) ASSERT_EQ(cudaGraphLaunch(graph, stream), cudaSuccess);
          ASSERT_EQ(cudaGraphExecDestroy(graph), cudaSuccess);
        }
      });
}

TEST_F(MovingOnAGpu, AProgramFinishesAtThirteenTenthsOfItsLimitWithItsBusyBlocksOnTheDevice) {
  Runtime runtime{{.device = "cuda:0", .limit = 1000_MiB, .overflow = 1_GiB}};
  const Stream stream = runtime.make_stream();
  std::vector<Allocation> blocks;
  for (std::uint32_t index = 0; index < 13; ++index) {
    blocks.push_back(runtime.allocate(100_MiB, stream));
    launch_write_pattern(blocks.back().data(), 100_MiB, index, native(stream));
    check(blocks.front().data(), 100_MiB, 0, native(stream));
  }
  EXPECT_GE(runtime.stats().residency.overflowed, 300_MiB);
  EXPECT_FALSE(is_on_host(blocks.front().as<char>() + 99_MiB));
  EXPECT_TRUE(is_on_host(blocks[1].as<char>() + 99_MiB));
  for (std::uint32_t index = 0; index < 13; ++index) check(blocks[index].data(), 100_MiB, index, native(stream));
  stream.synchronize();
}

TEST_F(MovingOnAGpu, AGraphReplaysAfterASleep) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  const Allocation weights = runtime.allocate(600_MiB + 512, stream);
  launch_write_pattern(weights.data(), weights.size(), 7, native(stream));
  cudaGraphExec_t graph = capture(native(stream), [&] {
    const Allocation scratch = runtime.allocate(weights.size(), stream);
    EXPECT_EQ(cudaMemcpyAsync(scratch.data(), weights.data(), weights.size(), cudaMemcpyDefault, native(stream)),
              cudaSuccess);
    check(scratch.data(), scratch.size(), 7, native(stream));
  });
  for (int night = 0; night < 2; ++night) {
    EXPECT_GE(runtime.sleep(), 1200_MiB);
    EXPECT_EQ(runtime.stats().resident(), 0);
    runtime.wake();
    EXPECT_EQ(cudaGraphLaunch(graph, native(stream)), cudaSuccess);
  }
  stream.synchronize();
  EXPECT_EQ(cudaGraphExecDestroy(graph), cudaSuccess);
}

TEST_F(MovingOnAGpu, SleepersBeyondTheLimitWakePartlyOnTheHost) {
  Runtime runtime{{.device = "cuda:0", .overflow = 512_MiB}};
  const Stream stream = runtime.make_stream();
  const Allocation weights = runtime.allocate(600_MiB, stream);
  launch_write_pattern(weights.data(), weights.size(), 7, native(stream));
  runtime.sleep();
  runtime.set_limit(350_MiB);
  runtime.wake();
  EXPECT_EQ(runtime.stats().residency.overflowed, 250_MiB);
  check(weights.data(), weights.size(), 7, native(stream));
  runtime.set_limit(1_GiB);
  EXPECT_EQ(runtime.stats().residency.overflowed, 0);
  check(weights.data(), weights.size(), 7, native(stream));
  stream.synchronize();
}

TEST_F(MovingOnAGpu, OverflowedMemorySleepsAndWakes) {
  Runtime runtime{{.device = "cuda:0", .limit = 300_MiB, .overflow = 512_MiB}};
  const Stream stream = runtime.make_stream();
  const Allocation weights = runtime.allocate(600_MiB, stream);
  launch_write_pattern(weights.data(), weights.size(), 7, native(stream));
  EXPECT_EQ(runtime.sleep(), 600_MiB);
  EXPECT_EQ(runtime.stats().residency.overflowed, 0);
  runtime.set_limit(1_GiB);
  runtime.wake();
  check(weights.data(), weights.size(), 7, native(stream));
  stream.synchronize();
}

}  // namespace
}  // namespace tidemark::test
