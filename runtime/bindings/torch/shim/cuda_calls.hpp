#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "tidemark/device.hpp"

#include "bindings/torch/shim/libtorch.hpp"

// The methods of PyTorch's allocator that move memory between devices and processes. They call the CUDA runtime that
// PyTorch has loaded.
namespace tidemark::pytorch {

/// Returns a cudaError_t. Between GPUs with no peer access, a plain copy cannot reach mapped pages.
int copy_between_devices(c10::Allocator* self, void* to, int to_device, const void* from, int from_device,
                         std::size_t bytes, StreamHandle stream, bool peer_access);

/// PyTorch's ShareableHandle.
struct SharedBlock {
  std::ptrdiff_t offset = 0;
  std::string handle;
};

/// Throws InvalidInput for memory on pages, which legacy IPC does not take.
SharedBlock share_block(c10::Allocator* self, void* block);
/// The start of the sender's allocation, which stays open for as long as the result lives.
std::shared_ptr<void> open_shared_block(c10::Allocator* self, std::string handle);

}  // namespace tidemark::pytorch
