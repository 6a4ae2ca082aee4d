#pragma once

#if TIDEMARK_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

// Ranges in the "tidemark" domain. With no tool attached, each function tests a pointer and returns.
namespace tidemark::nvtx {

#if TIDEMARK_CUDA

inline auto* const domain = nvtxDomainCreateA("tidemark");

inline void* register_name(const char* name) noexcept { return nvtxDomainRegisterStringA(domain, name); }

inline void push(void* name) noexcept {
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                    .message = {.registered = static_cast<nvtxStringHandle_t>(name)}};
  nvtxDomainRangePushEx(domain, &range);
}

inline void pop() noexcept { nvtxDomainRangePop(domain); }

#else

inline void* register_name(const char* /*name*/) noexcept { return nullptr; }
inline void push(void* /*name*/) noexcept {}
inline void pop() noexcept {}

#endif

}  // namespace tidemark::nvtx
