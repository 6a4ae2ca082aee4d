// A library that uses NVTX and the stand-in driver of fake_cupti.cpp, for the tests to call from Python.

#include <cstddef>

#include <cupti.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "tidemark/events/self_reported.hpp"

namespace {

bool call_driver(CUpti_CallbackId id, const void* parameters, CUresult result = CUDA_SUCCESS) {
  void* cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  if (cupti == nullptr) cupti = dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
  void* function = cupti != nullptr ? dlsym(cupti, "fake_driver_call") : nullptr;
  return function != nullptr && reinterpret_cast<decltype(&call_driver)>(function)(id, parameters, result);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// With no address, it is refused.
void allocate(CUdeviceptr address, std::size_t bytes) {
  const cuMemAlloc_v2_params call{&address, bytes};
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, &call, address != 0 ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY);
}

void allocate_self_reported(CUdeviceptr address, std::size_t bytes) {
  const tidemark::events::SelfReported reported;
  allocate(address, bytes);
}

void release(CUdeviceptr address) {
  const cuMemFree_v2_params call{address};
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &call);
}

void upload(CUdeviceptr to, std::size_t bytes) {
  const cuMemcpyHtoD_v2_params call{to, &bytes, bytes};
  call_driver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoD_v2, &call);
}

bool launches_are_followed() {
  return call_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, nullptr) ||
         call_driver(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, nullptr) ||
         call_driver(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, nullptr);
}

int push(const char* name) { return nvtxRangePushA(name); }
int push_wide(const wchar_t* name) { return nvtxRangePushW(name); }
int pop() { return nvtxRangePop(); }

void push_in(const char* domain_name, const char* name) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA(domain_name);
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                    .message = {.registered = nvtxDomainRegisterStringA(domain, name)}};
  nvtxDomainRangePushEx(domain, &range);
}

void pop_in(const char* domain_name) { nvtxDomainRangePop(nvtxDomainCreateA(domain_name)); }
}
#pragma GCC visibility pop
