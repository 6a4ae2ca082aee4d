#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include "tidemark/stream.hpp"

// What a null stream means is set for each source file. An inline function that depends on it needs a symbol for each
// meaning, or the linker would keep one for the whole program.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define TIDEMARK_DETAIL_BY_NULL_STREAM __attribute__((abi_tag("per_thread")))
#else
#define TIDEMARK_DETAIL_BY_NULL_STREAM
#endif

// Conversions to and from CUDA's own types.
namespace tidemark {

/// For launches: `kernel<<<grid, block, 0, native(stream)>>>(...)`. The stream must be on a CUDA device.
inline cudaStream_t native(const Stream& stream) noexcept {
  return reinterpret_cast<cudaStream_t>(static_cast<std::uintptr_t>(stream.handle()));
}

/// For Runtime::borrow_stream and Runtime::bare_stream. Null is the default stream of the calling source file.
TIDEMARK_DETAIL_BY_NULL_STREAM inline StreamHandle stream_handle(cudaStream_t stream) noexcept {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (stream == nullptr) return StreamHandle::per_thread;
#endif
  return StreamHandle{reinterpret_cast<std::uintptr_t>(stream)};
}

}  // namespace tidemark
