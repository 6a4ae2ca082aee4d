#pragma once

#include <cstdint>

#include <cuda_runtime_api.h>

#include "tidemark/stream.hpp"

// Conversions to and from CUDA's own types.
namespace tidemark {

/// For launches: `kernel<<<grid, block, 0, native(stream)>>>(...)`. The stream must be on a CUDA device.
inline cudaStream_t native(const Stream& stream) noexcept {
  return reinterpret_cast<cudaStream_t>(static_cast<std::uintptr_t>(stream.handle()));
}

/// For Runtime::borrow_stream and Runtime::bare_stream.
inline StreamHandle stream_handle(cudaStream_t stream) noexcept {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  if (stream == nullptr) return StreamHandle::per_thread;
#endif
  return StreamHandle{reinterpret_cast<std::uintptr_t>(stream)};
}

}  // namespace tidemark
