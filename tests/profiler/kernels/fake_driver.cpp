// As much of CUDA's driver as the programs call that the ledger's and the tracer's tests watch. Like the real one, it
// starts the injection library, and serves one copy of CUPTI at a time. FAKE_DRIVER_VERSION is its version.

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <optional>
#include <string>
#include <utility>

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

struct Context {
  CUdevice device = 0;
  int uses = 0;
};

std::array<Context, 4> primaries{{{0}, {1}, {2}, {3}}};
Context created;  ///< so every context that is created has the same handle
thread_local Context* current = nullptr;
CUstream capturing = nullptr;
std::optional<CUdeviceptr> chosen_address;
void (*as_destruction_returns)() = nullptr;

Context& primary_of(CUdevice device) { return primaries.at(static_cast<std::size_t>(device)); }

CUresult create(CUcontext* context, CUdevice device) {
  created = {device};
  *context = reinterpret_cast<CUcontext>(current = &created);
  return CUDA_SUCCESS;
}

CUresult place(CUdeviceptr* address, std::size_t bytes) {
  static CUdeviceptr next = CUdeviceptr{1} << 40;
  const auto chosen = std::exchange(chosen_address, std::nullopt);
  *address = chosen ? *chosen : std::exchange(next, next + bytes);
  return *address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

const char* setting(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe): nothing sets any

}  // namespace

/// The next allocation gets this address, or is refused if that is 0.
extern "C" void fake_choose_address(CUdeviceptr address) { chosen_address = address; }

/// The next cuCtxDestroy calls this last, where another thread could overtake it.
extern "C" void fake_overtake_destruction(void (*meanwhile)()) { as_destruction_returns = meanwhile; }

CUresult cuInit(unsigned /*flags*/) {
  const char* injection = setting("CUDA_INJECTION64_PATH");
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

CUresult cuDriverGetVersion(int* version) {
  *version = setting("FAKE_DRIVER_VERSION") != nullptr ? std::stoi(setting("FAKE_DRIVER_VERSION")) : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  ++primary_of(device).uses;
  *context = reinterpret_cast<CUcontext>(&primary_of(device));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  --primary_of(device).uses;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  primary_of(device).uses = 0;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* /*flags*/, int* is_active) {
  *is_active = primary_of(device).uses > 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams* /*parameters*/, unsigned /*flags*/, CUdevice device) {
  return create(context, device);
}

CUresult cuCtxAttach(CUcontext* context, unsigned /*flags*/) { return cuCtxGetCurrent(context); }
CUresult cuCtxDetach(CUcontext /*context*/) { return CUDA_SUCCESS; }

CUresult cuCtxDestroy(CUcontext /*context*/) {
  if (const auto meanwhile = std::exchange(as_destruction_returns, nullptr)) meanwhile();
  return CUDA_SUCCESS;
}

extern "C" CUresult cuGLCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return create(context, device);
}

CUresult cuGreenCtxCreate(CUgreenCtx* green, CUdevResourceDesc /*resources*/, CUdevice device, unsigned /*flags*/) {
  ++primary_of(device).uses;
  *green = reinterpret_cast<CUgreenCtx>(&primary_of(device));
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green) {
  --reinterpret_cast<Context*>(green)->uses;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = reinterpret_cast<Context*>(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  if (setting("FAKE_DRIVER_THROWS") != nullptr) throw std::bad_alloc{};
  *context = reinterpret_cast<CUcontext>(current);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  capturing = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream /*stream*/, CUgraph* /*graph*/) {
  capturing = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  *status = stream == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream /*stream*/) { return place(address, bytes); }
extern "C" CUresult cuMemAllocAsync_ptsz(CUdeviceptr* address, std::size_t bytes) { return place(address, bytes); }
CUresult cuMemFreeAsync(CUdeviceptr /*address*/, CUstream /*stream*/) { return CUDA_SUCCESS; }
CUresult cuMemcpyHtoD(CUdeviceptr /*to*/, const void* /*from*/, std::size_t /*bytes*/) { return CUDA_SUCCESS; }

CUresult cuMemcpyDtoDAsync(CUdeviceptr /*to*/, CUdeviceptr /*from*/, std::size_t /*bytes*/, CUstream /*stream*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  if (const CUresult status = place(address, bytes); status != CUDA_SUCCESS) return status;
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
