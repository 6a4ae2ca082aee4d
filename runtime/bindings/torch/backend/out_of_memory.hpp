#pragma once

#include <cstddef>

#include "bindings/torch/backend/gpu.hpp"

// What happens when either allocator runs short: it reclaims the other's cache and tries again. If that fails, the
// observers are called, and PyTorch's OutOfMemoryError is thrown.
namespace tidemark::pytorch {

/// For a request that the runtime had no room for. The block may come from a pool that is to be used on an OOM.
void* allocate_after_shortage(Gpu& gpu, std::size_t bytes, TorchStream stream, TensorOptions options);

/// Allocates from PyTorch's own allocator, which chooses the private pool.
void* allocate_natively(Gpu& gpu, std::size_t bytes, StreamHandle stream);

}  // namespace tidemark::pytorch
