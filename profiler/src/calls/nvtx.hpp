#pragma once

#if TIDEMARK_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

// Ranges in the "tidemark" domain. With no tool attached there is no domain, and a range costs two tests of that.
namespace tidemark::nvtx {

#if TIDEMARK_CUDA

inline auto* const domain = nvtxDomainCreateA("tidemark");

inline void* register_name(const char* name) noexcept { return nvtxDomainRegisterStringA(domain, name); }

// Out of line, so that its caller has no attributes to fill in and no stack to guard.
[[gnu::noinline]] inline void push_to_tool(void* name) noexcept {
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                    .message = {.registered = static_cast<nvtxStringHandle_t>(name)}};
  nvtxDomainRangePushEx(domain, &range);
}

inline void push(void* name) noexcept {
  if (domain != nullptr) [[unlikely]] {
    push_to_tool(name);
  }
}

/// For a name that was not registered.
inline void push_text(const char* name) noexcept {
  if (domain == nullptr) return;
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message = {.ascii = name}};
  nvtxDomainRangePushEx(domain, &range);
}

inline void pop() noexcept {
  if (domain != nullptr) [[unlikely]] {
    nvtxDomainRangePop(domain);
  }
}

#else

inline void* register_name(const char* /*name*/) noexcept { return nullptr; }
inline void push(void* /*name*/) noexcept {}
inline void push_text(const char* /*name*/) noexcept {}
inline void pop() noexcept {}

#endif

}  // namespace tidemark::nvtx
