#include <bit>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "tidemark/devices.hpp"

#include "runtime/device/fixture.hpp"
#include "support/gpu.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// Asks the driver itself: the CUDA runtime would make a context current.
CUcontext current_context() {
  static const auto get_current =
      reinterpret_cast<PFN_cuCtxGetCurrent_v4000>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"));
  CUcontext context = nullptr;
  EXPECT_EQ(get_current(&context), CUDA_SUCCESS);
  return context;
}

void begin_capture(StreamHandle stream) {
  ASSERT_EQ(cudaStreamBeginCapture(std::bit_cast<cudaStream_t>(stream), cudaStreamCaptureModeGlobal), cudaSuccess);
}

/// The number of nodes that were captured.
std::size_t end_capture(StreamHandle stream) {
  cudaGraph_t graph = nullptr;
  std::size_t nodes = 0;
  EXPECT_EQ(cudaStreamEndCapture(std::bit_cast<cudaStream_t>(stream), &graph), cudaSuccess);
  if (graph == nullptr) return 0;
  EXPECT_EQ(cudaGraphGetNodes(graph, nullptr, &nodes), cudaSuccess);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  return nodes;
}

class CudaDevice : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(Device, CudaDevice, testing::Values("cuda"), device_of);

TEST_P(CudaDevice, AgreesWithTheCudaRuntime) {
  cudaDeviceProp properties{};
  ASSERT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  EXPECT_EQ(device->info().model, properties.name);
  EXPECT_EQ(device->info().capacity, properties.totalGlobalMem);
  EXPECT_THAT(device->info().uuid, testing::MatchesRegex("GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
}

TEST_P(CudaDevice, OnlyABindingChangesTheThreadsContext) {
  std::thread{[&] {
    device->free_bytes();
    EXPECT_EQ(current_context(), nullptr);
    {
      const DeviceBinding binding{device};
      device->free_bytes();
      EXPECT_NE(current_context(), nullptr);
    }
    EXPECT_EQ(current_context(), nullptr);
  }}.join();
}

TEST_P(CudaDevice, LeavesTheThreadsCaptureModeAsItWas) {
  std::thread{[&] {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
    ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
    device->free_bytes();
    ASSERT_EQ(cudaThreadExchangeStreamCaptureMode(&mode), cudaSuccess);
    EXPECT_EQ(mode, cudaStreamCaptureModeThreadLocal);
  }}.join();
}

TEST_P(CudaDevice, ACaptureSurvivesOtherCallsFromAnyThread) {
  const StreamHandle captured = make_stream();
  const StreamHandle other = make_stream();
  const EventHandle event = make_event();
  std::byte* const memory = make_memory(MemoryKind::device, 4_KiB);
  std::byte* const range = make_range(2);
  std::size_t mapped = 0;
  const std::vector<std::pair<const char*, std::function<void()>>> calls{
      {"record", [&] { device->record(event, other); }},
      {"is_done", [&] { device->is_done(event); }},
      {"synchronize an event", [&] { device->synchronize(event); }},
      {"is_idle", [&] { device->is_idle(other); }},
      {"synchronize a stream", [&] { device->synchronize(other); }},
      {"create and destroy an event", [&] { device->destroy_event(device->create_event()); }},
      {"create and destroy a stream", [&] { device->destroy_stream(device->create_stream()); }},
      {"create and destroy a page", [&] { device->destroy_page(device->create_page(page)); }},
      {"reserve and release a range", [&] { device->release_range(device->reserve_range(page), page); }},
      {"map", [&] { device->map(range + page * mapped++, make_pages(1)); }},
      {"unmap", [&] { device->unmap(range + page * --mapped, page); }},
      {"watch the graph", [&] { EXPECT_TRUE(device->watch_graph(captured)->is_capturing()); }},
      {"locate", [&] { device->locate(memory); }},
      {"free_bytes", [&] { device->free_bytes(); }},
      {"allocate device memory", [&] { make_memory(MemoryKind::device, 4_MiB); }},
      {"allocate pinned memory", [&] { make_memory(MemoryKind::pinned, 4_MiB); }},
      {"allocate managed memory", [&] { make_memory(MemoryKind::managed, 1_MiB); }},
      {"run out", [&] { EXPECT_THROW(make_memory(MemoryKind::device, 2 * device->info().capacity), OutOfMemory); }},
      {"refuse a function", [&] { EXPECT_THROW(device->enqueue([] {}, captured), SystemError); }},
  };

  for (const auto& call : calls) {
    SCOPED_TRACE(call.first);
    begin_capture(captured);
    device->fill(memory, std::byte{1}, 4_KiB, captured);
    EXPECT_NO_THROW(call.second());
    EXPECT_NO_THROW(std::async(std::launch::async, call.second).get());
    EXPECT_TRUE(device->is_capturing(captured));
    EXPECT_FALSE(device->is_capturing(other));
    EXPECT_EQ(end_capture(captured), 1);
  }
}

TEST_P(CudaDevice, AWatchOutlastsTheCaptureAndTheGraphButNotTheExecutable) {
  const StreamHandle stream = device->create_stream();
  begin_capture(stream);
  const std::unique_ptr<GraphWatch> watch = device->watch_graph(stream);
  device->fill(make_memory(MemoryKind::device, 4_KiB), std::byte{1}, 4_KiB, stream);
  EXPECT_NE(device->capture_of(stream), CaptureId::none);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(std::bit_cast<cudaStream_t>(stream), &graph), cudaSuccess);
  device->destroy_stream(stream);
  EXPECT_FALSE(watch->is_capturing());

  const auto is_destroyed_soon = [&] {
    for (int wait = 0; wait < 200 && !watch->is_destroyed(); ++wait) {
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    }
    return watch->is_destroyed();
  };
  ASSERT_EQ(cudaGraphInstantiate(&executable, graph), cudaSuccess);
  ASSERT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  EXPECT_FALSE(is_destroyed_soon());
  ASSERT_EQ(cudaGraphExecDestroy(executable), cudaSuccess);
  EXPECT_TRUE(is_destroyed_soon());
}

TEST_P(CudaDevice, TheDefaultStreamCountsAsCapturingWhileABlockingOneIs) {
  cudaStream_t blocking = nullptr;
  ASSERT_EQ(cudaStreamCreate(&blocking), cudaSuccess);
  begin_capture(std::bit_cast<StreamHandle>(blocking));
  EXPECT_TRUE(device->is_capturing(StreamHandle::process_default));
  end_capture(std::bit_cast<StreamHandle>(blocking));
  EXPECT_FALSE(device->is_capturing(StreamHandle::process_default));
  EXPECT_EQ(cudaStreamDestroy(blocking), cudaSuccess);
}

TEST_P(CudaDevice, CountsErrorsUnderTheDriversNames) {
  const CallStats before = stats_of("cuMemAlloc");
  EXPECT_THAT([&] { device->allocate(MemoryKind::device, 2 * device->info().capacity); },
              ThrowsMessage<OutOfMemory>(HasSubstr("cuda:0: cuMemAlloc failed with CUDA_ERROR_OUT_OF_MEMORY")));
  const CallStats after = stats_of("cuMemAlloc");
  EXPECT_EQ(after.kind, CallKind::driver);
  EXPECT_EQ(after.count - before.count, 1);
  EXPECT_EQ(after.errors - before.errors, 1);
}

TEST_P(CudaDevice, NotReadyIsNoError) {
  const StreamHandle stream = make_stream();
  const Gate gate{*device, stream};
  const CallStats before = stats_of("cuStreamQuery");
  EXPECT_FALSE(device->is_idle(stream));
  EXPECT_EQ(stats_of("cuStreamQuery").count - before.count, 1);
  EXPECT_EQ(stats_of("cuStreamQuery").errors, before.errors);
}

TEST_P(CudaDevice, ARunOfPagesHasItsAccessSetOnce) {
  std::byte* const range = make_range(5);
  const CallStats before = stats_of("cuMemSetAccess");
  device->map(range, make_pages(5));
  EXPECT_EQ(stats_of("cuMemSetAccess").count - before.count, 1);
  device->unmap(range, 5 * page);
}

// These run in a new process, since the driver is loaded once and shuts down once.
// NOLINTBEGIN(concurrency-mt-unsafe): that process has one thread of its own

[[noreturn]] void say_why_there_is_no_gpu() {
  std::fputs(why_no_gpu().value_or("there is one").c_str(), stderr);
  std::exit(list_gpus().empty() ? 0 : 1);
}

TEST(CudaDriver, SaysThatThereIsNoDriverOrNoGpu) {
  const ScopedVariable hidden{"CUDA_VISIBLE_DEVICES", "-1"};
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(say_why_there_is_no_gpu(), ExitedWithCode(0), "no NVIDIA driver|sees no GPU");
}

/// Made before the driver is loaded, so destroyed after the driver has shut down.
struct LateOwner {
  ~LateOwner() {
    if (!device) return;
    device->destroy_stream(stream);
    device->free(MemoryKind::device, memory);
  }

  std::shared_ptr<Device> device;
  StreamHandle stream{};
  std::byte* memory = nullptr;
} late_owner;

TEST(CudaDriver, ReleasesAtExitAreSilent) {
  TIDEMARK_NEED_GPU();
  const auto program = [] {
    late_owner.device = open_device("cuda:0");
    late_owner.stream = late_owner.device->create_stream();
    late_owner.memory = late_owner.device->allocate(MemoryKind::device, 1_MiB);
    std::exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(program(), ExitedWithCode(0), testing::IsEmpty());
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace tidemark::test
