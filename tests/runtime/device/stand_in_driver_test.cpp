// What depends on the driver's version and on the GPU, against stand_in_driver.cpp. Each test runs in a new process, as
// the driver is loaded once.

#include <cstdlib>
#include <functional>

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

}  // namespace
}  // namespace tidemark::test
