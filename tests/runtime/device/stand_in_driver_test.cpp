// What depends on the driver's version and on the GPU, against stand_in_driver.cpp. Each test runs in a new process, as
// the driver is loaded once.

#include <array>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <future>

#include <cuda.h>
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "tidemark/devices.hpp"
#include "tidemark/open_captures.hpp"
#include "tidemark/units.hpp"

#include "runtime/device/fixture.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

void on_stand_in(const char* variable, const char* value, const std::function<void(void* driver)>& test) {
  const ScopedVariable setting{variable, value};
  const auto run = [&] {
    void* const driver = dlopen((prefix() / "libexec/tidemark/libstand_in_driver.so").c_str(), RTLD_NOW);
    if (driver == nullptr) std::_Exit(2);
    test(driver);
    std::_Exit(testing::Test::HasFailure() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "^$") << value;
}

TEST(StandInDriver, OneBeforeCuda12Point8IsTooOld) {
  on_stand_in("STAND_IN_VERSION", "12060", [](void*) {
    EXPECT_THAT([] { open_device("cuda:0"); }, testing::ThrowsMessage<InvalidInput>(testing::HasSubstr(
                                                   "too old: it has CUDA 12.6, and 12.8 (driver 570) is needed")));
  });
}

TEST(StandInDriver, Cuda12Point8AndLaterServe) {
  for (const char* version : {"12080", "12090", "13000"}) {
    on_stand_in("STAND_IN_VERSION", version, [](void*) { EXPECT_EQ(open_device("cuda:0")->info().page_size, 2_MiB); });
  }
}

TEST(StandInDriver, APageIsAsShareableAsTheGpuAllows) {
  constexpr unsigned rdma = 1;
  constexpr unsigned exportable = 2;
  const auto expect_page = [](unsigned uses) {
    return [uses](void*) { EXPECT_EQ(open_device("cuda:0")->create_page(2_MiB).handle, uses); };
  };
  on_stand_in("STAND_IN_GPU", "capable", expect_page(rdma | exportable));
  on_stand_in("STAND_IN_GPU", "wsl", expect_page(exportable));
  on_stand_in("STAND_IN_GPU", "plain", expect_page(0));
  on_stand_in("STAND_IN_GPU", "full", [&](void*) {
    const std::shared_ptr<Device> gpu = open_device("cuda:0");
    EXPECT_THROW(gpu->create_page(2_MiB), OutOfMemory);
    EXPECT_EQ(gpu->create_page(2_MiB).handle, rdma | exportable);
  });
}

TEST(StandInDriver, EveryCaptureIsKnownUntilItEndsOrItsStreamGoes) {
  on_stand_in("STAND_IN_GPU", "capable", [](void* driver) {
    // The program has found the functions before Tidemark opens the GPU.
    const auto begin = reinterpret_cast<decltype(&cuStreamBeginCapture)>(dlsym(driver, "cuStreamBeginCapture_v2"));
    const auto end = reinterpret_cast<decltype(&cuStreamEndCapture)>(dlsym(driver, "cuStreamEndCapture"));
    const auto destroy = reinterpret_cast<decltype(&cuStreamDestroy)>(dlsym(driver, "cuStreamDestroy_v2"));
    auto* const stream = reinterpret_cast<CUstream>(0x1000);
    open_device("cuda:0");

    EXPECT_EQ(begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    EXPECT_EQ(begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_ERROR_ILLEGAL_STATE);
    EXPECT_TRUE(open_captures::any());
    EXPECT_EQ(end(stream, nullptr), CUDA_SUCCESS);
    EXPECT_FALSE(open_captures::any());

    EXPECT_EQ(begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    EXPECT_EQ(destroy(stream), CUDA_SUCCESS);
    EXPECT_FALSE(open_captures::any());
  });
}

TEST(StandInDriver, EveryLaunchAndCopyIsObservedAndCanBeHeld) {
  on_stand_in("STAND_IN_GPU", "capable", [](void* driver) {
    using namespace std::chrono_literals;
    const auto launch = reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(driver, "cuLaunchKernel"));
    const auto copy = reinterpret_cast<CUresult (*)(const void*, const void*)>(dlsym(driver, "cuMemcpyOfTomorrow_v9"));
    const std::shared_ptr<Device> gpu = open_device("cuda:0");
    std::array<std::byte, 100> memory{};
    const UseLog uses{*gpu, memory};

    std::array<const void*, 4> words{&memory[1], nullptr, &gpu, &memory[2]};
    std::array<void*, 2> parameters{static_cast<void*>(words.data()), static_cast<void*>(&words[2])};
    auto* const kernel = reinterpret_cast<CUfunction>(2);
    EXPECT_EQ(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters.data(), nullptr), CUDA_SUCCESS);
    std::size_t bytes = sizeof(void*);
    std::array<void*, 5> packed{CU_LAUNCH_PARAM_BUFFER_POINTER, static_cast<void*>(&words[3]),
                                CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
    EXPECT_EQ(launch(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, packed.data()), CUDA_SUCCESS);
    EXPECT_THAT(uses.offsets, testing::ElementsAre(1, 2, 2));

    ASSERT_TRUE(gpu->hold_work(1s));
    auto other_thread = std::async(std::launch::async, copy, &memory[3], nullptr);
    EXPECT_EQ(other_thread.wait_for(20ms), std::future_status::timeout);
    EXPECT_EQ(copy(nullptr, &memory[4]), CUDA_SUCCESS);
    gpu->release_work();
    EXPECT_EQ(other_thread.get(), CUDA_SUCCESS);
    EXPECT_THAT(uses.offsets, testing::ElementsAre(1, 2, 2, 4, 3));
  });
}

TEST(StandInDriver, MemoryIsExportedFromWhenItsHandleIsTakenUntilItIsUnmapped) {
  on_stand_in("STAND_IN_GPU", "capable", [](void* driver) {
    const auto retain =
        reinterpret_cast<decltype(&cuMemRetainAllocationHandle)>(dlsym(driver, "cuMemRetainAllocationHandle"));
    const std::shared_ptr<Device> gpu = open_device("cuda:0");
    std::array<std::byte, 100> memory{};
    CUmemGenericAllocationHandle handle = 0;
    EXPECT_EQ(retain(&handle, &memory[50]), CUDA_SUCCESS);
    EXPECT_TRUE(gpu->is_exported(memory.data(), 51));
    EXPECT_FALSE(gpu->is_exported(memory.data(), 50));
    gpu->unmap(memory.data(), memory.size());
    EXPECT_FALSE(gpu->is_exported(memory.data(), memory.size()));
  });
}

}  // namespace
}  // namespace tidemark::test
