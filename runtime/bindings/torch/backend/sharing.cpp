// Memory that other processes and other GPUs use.

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tidemark/devices.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/backend/shared_pages.hpp"

namespace tidemark::pytorch {
namespace {

constexpr abi::Symbol<int(void*, int, const void*, int, std::size_t, StreamHandle)> cuda_copy_peer{
    "cudaMemcpyPeerAsync"};

std::shared_ptr<Device> open_gpu(int index) { return open_device(name_of_gpu(index)); }

abi::ShareableHandle share_ipc_handle(abi::Allocator* self, void* address) {
  Gpu* gpu = Backend::get().owner_of(address);
  const std::optional<detail::PoolSpan> block = gpu != nullptr ? gpu->memory().pool().find(address) : std::nullopt;
  if (!block) return Backend::get().torch[abi::share_ipc_handle](self, address);
  const auto share = gpu->memory().runtime().backing() == Backing::pages ? share_pages : share_segment;
  abi::ShareableHandle shared = share(open_gpu(gpu->index), *block);
  shared.offset += static_cast<std::byte*>(address) - block->start;
  return shared;
}

std::shared_ptr<void> get_ipc_dev_ptr(abi::Allocator* self, std::string handle) {
  const LibTorch& torch = Backend::get().torch;
  if (!is_handle_of_pages(handle)) return torch[abi::get_ipc_dev_ptr](self, std::move(handle));
  return open_shared_pages(open_gpu(torch.current_device()), handle);
}

void enable_peer_access(abi::Allocator* self, abi::DeviceIndex user, abi::DeviceIndex owner) {
  const Backend& backend = Backend::get();
  backend.torch[abi::enable_peer_access](self, user, owner);
  backend.find_gpu(owner)->memory().runtime().share_with(backend.find_gpu(user)->memory().runtime());
}

/// A plain copy cannot reach pages that have not been opened to the other GPU.
int memcpy_async(abi::Allocator* self, void* to, int to_device, const void* from, int from_device, std::size_t bytes,
                 StreamHandle stream, bool has_peer_access) {
  const Backend& backend = Backend::get();
  if (to_device == from_device || has_peer_access) {
    return backend.torch[abi::memcpy_async](self, to, to_device, from, from_device, bytes, stream, has_peer_access);
  }
  static auto* const copy_peer = find_symbol(cuda_copy_peer);
  return copy_peer(to, to_device, from, from_device, bytes, stream);
}

}  // namespace

void override_receiving(Subclass& subclass) {
  subclass.override_with(abi::get_ipc_dev_ptr, get_ipc_dev_ptr);
  subclass.override_with(abi::memcpy_async, memcpy_async);
}

void override_sending(Subclass& subclass) {
  subclass.override_with(abi::share_ipc_handle, share_ipc_handle);
  subclass.override_with(abi::enable_peer_access, enable_peer_access);
}

}  // namespace tidemark::pytorch
