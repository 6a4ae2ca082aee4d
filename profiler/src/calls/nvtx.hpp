#pragma once

#if TIDEMARK_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

// Ranges in the "tidemark" domain. With no tool attached there is no domain, and a range costs a test of that.
namespace tidemark::nvtx {

#if TIDEMARK_CUDA

inline auto* const domain = nvtxDomainCreateA("tidemark");

inline bool has_tool() noexcept { return domain != nullptr; }

inline void* register_name(const char* name) noexcept { return nvtxDomainRegisterStringA(domain, name); }

inline void push(void* name) noexcept {
  if (!has_tool()) return;
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_REGISTERED,
                                    .message = {.registered = static_cast<nvtxStringHandle_t>(name)}};
  nvtxDomainRangePushEx(domain, &range);
}

/// For a name that was not registered.
inline void push_text(const char* name) noexcept {
  if (!has_tool()) return;
  const nvtxEventAttributes_t range{.version = NVTX_VERSION,
                                    .size = sizeof range,
                                    .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                    .message = {.ascii = name}};
  nvtxDomainRangePushEx(domain, &range);
}

inline void pop() noexcept {
  if (has_tool()) nvtxDomainRangePop(domain);
}

#else

inline bool has_tool() noexcept { return false; }
inline void* register_name(const char* /*name*/) noexcept { return nullptr; }
inline void push(void* /*name*/) noexcept {}
inline void push_text(const char* /*name*/) noexcept {}
inline void pop() noexcept {}

#endif

}  // namespace tidemark::nvtx
