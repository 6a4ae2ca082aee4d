// A library that uses NVTX and the fake driver, for the tests to call from Python.

#include <cstddef>

#include <cuda.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>

#include "tidemark/events/self_reported.hpp"

namespace {

template <class... Parameters>
void call_driver(const char* name, Parameters... arguments) {
  void* const function = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
  reinterpret_cast<void (*)(Parameters...)>(function)(arguments...);
  asm volatile("");  // with a tail call, the caller would be Python
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// With no address, it is refused.
void allocate(CUdeviceptr address, std::size_t bytes) {
  call_driver("fake_choose_address", address);
  call_driver("cuMemAlloc_v2", &address, bytes);
}

void allocate_self_reported(CUdeviceptr address, std::size_t bytes) {
  const tidemark::events::SelfReported reported;
  allocate(address, bytes);
}

void release(CUdeviceptr address) { call_driver("cuMemFree_v2", address); }
void upload(CUdeviceptr to, std::size_t bytes) { call_driver("cuMemcpyHtoD_v2", to, &bytes, bytes); }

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
