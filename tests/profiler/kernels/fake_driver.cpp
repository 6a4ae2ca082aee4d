// As much of CUDA's driver as profiled_programs.py calls. Like the real one, it serves one copy of CUPTI at a time.

#include <array>
#include <cstddef>
#include <cstdlib>

#include <cupti.h>
#include <dlfcn.h>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): the driver's names
extern "C" {
/// The handle of the fake CUPTI that it serves, which sets this itself.
void* fake_attached_cupti = nullptr;
}

namespace {

template <class... Parameters>
void call_if_loaded(void* library, const char* function, Parameters... arguments) {
  if (library != nullptr) reinterpret_cast<void (*)(Parameters...)>(dlsym(library, function))(arguments...);
}

CUresult report(CUpti_CallbackId id, const auto& parameters) {
  call_if_loaded(fake_attached_cupti, "fake_driver_call", id, &parameters, CUDA_SUCCESS);
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  const char* injection = std::getenv("CUDA_INJECTION64_PATH");  // NOLINT(concurrency-mt-unsafe): nothing sets it
  if (injection != nullptr) call_if_loaded(dlopen(injection, RTLD_NOW), "InitializeInjection");
  return CUDA_SUCCESS;
}

CUresult cuGetExportTable(const void** table, const CUuuid* id) {
  constexpr char of_tool_callbacks = 0x2c;
  if (id->bytes[0] != of_tool_callbacks) return CUDA_ERROR_INVALID_VALUE;  // a machine's real NVML asks for others
  static const struct {
    std::size_t size = sizeof(*this);
    std::array<void*, 3> others{};
    CUresult (*unsubscribe)(unsigned) = [](unsigned /*subscriber*/) {
      fake_attached_cupti = nullptr;
      return CUDA_SUCCESS;
    };
  } tool_callbacks;
  *table = &tool_callbacks;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = reinterpret_cast<CUcontext>(1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  static CUdeviceptr next = CUdeviceptr{1} << 40;
  *address = next;
  next += bytes;
  return report(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, cuMemAlloc_v2_params{address, bytes});
}

CUresult cuMemFree(CUdeviceptr address) {
  return report(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, cuMemFree_v2_params{address});
}

CUresult cuMemsetD8(CUdeviceptr /*address*/, unsigned char /*value*/, std::size_t bytes) {
  call_if_loaded(fake_attached_cupti, "fake_clear", bytes);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
