// The checks against the real driver, on memory that the CUDA runtime allocated.

#include "support/gpu.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "tidemark/checks.hpp"
#include "tidemark/cuda.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "runtime/checks/logged.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using enum Locality;

constexpr std::size_t size = 8_KiB;

class GpuChecks : public testing::Test {
 protected:
  void SetUp() override {
    TIDEMARK_NEED_GPU();
    runtime = std::make_unique<Runtime>(RuntimeOptions{.device = "cuda:0"});
    stream = std::make_unique<Stream>(runtime->make_stream());
  }

  /// A check that had touched a bad address would have left its error in the context.
  void TearDown() override {
    if (runtime == nullptr) return;
    EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  }

  /// For an allocation of `size` bytes.
  void expect_verdict(const void* start, Locality verdict) const {
    const auto* const middle = static_cast<const std::byte*>(start) + 1000;
    EXPECT_EQ(to_string(check_locality(start, size, *stream)), to_string(verdict));
    EXPECT_EQ(to_string(check_locality(middle, size - 1000, *stream)), to_string(verdict));
    EXPECT_EQ(to_string(check_locality(middle, size, *stream)), "out_of_bounds");
  }

  std::unique_ptr<Runtime> runtime;
  std::unique_ptr<Stream> stream;
};

TEST_F(GpuChecks, CudaMallocIsLocalUntilItIsFreed) {
  void* first = nullptr;
  void* second = nullptr;  // most likely the neighbour, so that an overrun lands in memory that the driver knows
  ASSERT_EQ(cudaMalloc(&first, size), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&second, size), cudaSuccess);
  expect_verdict(first, local);
  EXPECT_EQ(cudaFree(first), cudaSuccess);
  EXPECT_EQ(cudaFree(second), cudaSuccess);
  EXPECT_EQ(to_string(check_locality(first, size, *stream)), "unknown");
}

TEST_F(GpuChecks, CudaMallocHostIsPinned) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMallocHost(&memory, size), cudaSuccess);
  expect_verdict(memory, pinned_host);
  EXPECT_EQ(cudaFreeHost(memory), cudaSuccess);
}

TEST_F(GpuChecks, CudaMallocManagedIsManaged) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMallocManaged(&memory, size), cudaSuccess);
  expect_verdict(memory, managed);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

TEST_F(GpuChecks, TheStackAndTheHeapArePageable) {
  const std::array<std::byte, 64> on_stack{};
  const std::vector<std::byte> on_heap(size);
  EXPECT_EQ(check_locality(on_stack.data(), on_stack.size(), *stream), pageable);
  EXPECT_EQ(check_locality(on_heap.data(), on_heap.size(), *stream), pageable);
  EXPECT_EQ(check_locality(nullptr, 1, *stream), unknown);
}

TEST_F(GpuChecks, OurBlocksAreKnownOnAHostDeviceToo) {
  Allocation block = runtime->allocate(size, *stream);
  const void* const address = block.data();
  expect_verdict(address, local);
  expect_verdict(runtime->allocate(size, *stream, {.kind = MemoryKind::pinned}).data(), pinned_host);
  Runtime on_host{make_host_device(64_MiB), {}};
  EXPECT_EQ(check_locality(address, size, on_host.make_stream()), other_device);
  block.reset();
  EXPECT_EQ(check_locality(address, size, *stream), freed);
}

TEST_F(GpuChecks, ACheckLeavesACaptureWhole) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, size), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(native(*stream), cudaStreamCaptureModeGlobal), cudaSuccess);
  expect_verdict(memory, local);
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(native(*stream), &graph), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

TEST_F(GpuChecks, FindsTheNaNsThatTheDeviceWrote) {
  set_finite_checks(*runtime, true);
  const Buffer<float> buffer = runtime->buffer<float>(1000, {.zeroed = true});
  check_finite(buffer, "zero");
  ASSERT_EQ(cudaMemsetAsync(buffer.write(*stream).data() + 500, 0xff, sizeof(float), native(*stream)), cudaSuccess);
  EXPECT_THROW(check_finite(buffer, "memset"), CheckFailed);
}

TEST_F(GpuChecks, TheLogHasTheDriversArgumentsAndResult) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "calls.jsonl";
  const Profiler profiler{{.call_log = path}};
  stream->synchronize();

  const std::vector<nlohmann::json> lines = read_log(path);
  const auto line = std::ranges::find_if(lines, [](const auto& each) { return each["call"] == "cuStreamSynchronize"; });
  ASSERT_NE(line, lines.end());
  EXPECT_EQ(line->at("device"), "cuda:0");
  EXPECT_EQ(std::stoull(line->at("arguments").at("0").get<std::string>(), nullptr, 16),
            static_cast<std::uintptr_t>(stream->handle()));
  EXPECT_EQ(line->at("result"), 0);
}

}  // namespace
}  // namespace tidemark::test
