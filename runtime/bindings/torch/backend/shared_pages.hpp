#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "tidemark/device.hpp"
#include "tidemark/pool_figures.hpp"

#include "bindings/torch/abi_types.hpp"

// Shares a block with another process where it lies, by mapping its pages there too. CUDA IPC takes only memory from
// cudaMalloc, and moving the block into such memory would leave behind the graphs and libraries that have its address.
namespace tidemark::pytorch {

/// The first call starts the thread from which receivers fetch the pages. Throws SystemError.
abi::ShareableHandle share_pages(const std::shared_ptr<Device>& device, const detail::PoolSpan& block);

bool is_handle_of_pages(std::string_view handle);
/// The start of the block's first page, which stays mapped for as long as the result lives. Throws SystemError.
std::shared_ptr<void> open_shared_pages(std::shared_ptr<Device> device, std::string_view handle);

/// For a block on segments. The handle is a plain one of CUDA IPC, which any PyTorch opens.
abi::ShareableHandle share_segment(const std::shared_ptr<Device>& device, const detail::PoolSpan& block);

}  // namespace tidemark::pytorch
