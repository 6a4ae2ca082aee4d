// As much of a CUDA driver as it takes to open a GPU, make a page, capture a stream and launch a kernel. Any other call
// just succeeds.
//
// STAND_IN_VERSION is its version, 12080 by default. STAND_IN_GPU is "plain" for a GPU that can share no page, "wsl"
// for one that advertises RDMA and then refuses access, and "full" for one that has no room at first.

#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include <cuda.h>

namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): the process has one thread
  return value != nullptr ? value : otherwise;
}

int driver_version() { return std::stoi(setting("STAND_IN_VERSION", "12080")); }
bool gpu_is(std::string_view kind) { return setting("STAND_IN_GPU", "") == kind; }

constinit CUmemAllocationProp newest_page{};
constinit int refusals = 0;
std::set<CUstream> capturing;

CUresult succeed() { return CUDA_SUCCESS; }

template <class Value, Value value>
CUresult answer(Value* result) {
  *result = value;
  return CUDA_SUCCESS;
}

CUresult get_attribute(int* value, CUdevice_attribute attribute) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED || !gpu_is("plain") ? 1 : 0;
  return CUDA_SUCCESS;
}

/// The handle tells the test what the page is good for: 1 for RDMA, plus 2 for export.
CUresult create_page(CUmemGenericAllocationHandle* handle, std::size_t /*bytes*/, const CUmemAllocationProp* page) {
  if (gpu_is("full") && ++refusals <= 2) return CUDA_ERROR_OUT_OF_MEMORY;
  newest_page = *page;
  *handle = page->allocFlags.gpuDirectRDMACapable + (page->requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE ? 2U : 0U);
  return CUDA_SUCCESS;
}

CUresult set_access() {
  return gpu_is("wsl") && newest_page.allocFlags.gpuDirectRDMACapable != 0 ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

/// A kernel's handle is the number of its parameters, which are each two words long.
CUresult get_parameter(CUfunction kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
  *size = 16;
  *offset = index * *size;
  return index < reinterpret_cast<std::size_t>(kernel) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-named-parameter):
// NVIDIA's names
CUresult cuDriverGetVersion(int* version) {
  *version = driver_version();
  return CUDA_SUCCESS;
}

CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) { return CUDA_ERROR_INVALID_VALUE; }

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return capturing.insert(stream).second ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* /*graph*/) {
  return capturing.erase(stream) != 0 ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_STATE;
}

CUresult cuStreamDestroy(CUstream stream) {
  capturing.erase(stream);
  return CUDA_SUCCESS;
}

/// It tells whether its last argument has arrived.
CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream,
                        void** parameters, void** extra) {
  return (parameters == nullptr) != (extra == nullptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/// A function that no driver has yet.
extern "C" CUresult cuMemcpyOfTomorrow_v9(const void* to, const void* from) {
  return to != from ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  *handle = reinterpret_cast<CUmemGenericAllocationHandle>(address);
  return CUDA_SUCCESS;
}

/// Like the real one, it refuses a version that is later than its own.
CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  static const std::map<std::string_view, void*> functions{
      {"cuDeviceGetAttribute", reinterpret_cast<void*>(get_attribute)},
      {"cuDeviceGetCount", reinterpret_cast<void*>(answer<int, 1>)},
      {"cuFuncGetParamInfo", reinterpret_cast<void*>(get_parameter)},
      {"cuKernelGetParamInfo", reinterpret_cast<void*>(+[] { return CUDA_ERROR_INVALID_HANDLE; })},
      {"cuGetErrorName", reinterpret_cast<void*>(+[] { return CUDA_ERROR_INVALID_VALUE; })},
      {"cuMemCreate", reinterpret_cast<void*>(create_page)},
      {"cuMemGetAllocationGranularity", reinterpret_cast<void*>(answer<std::size_t, std::size_t{2} << 20>)},
      {"cuMemSetAccess", reinterpret_cast<void*>(set_access)},
  };
  if (version > driver_version()) return CUDA_ERROR_INVALID_VALUE;
  *address = functions.contains(name) ? functions.at(name) : reinterpret_cast<void*>(succeed);
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name,*-named-parameter)
#pragma GCC visibility pop
