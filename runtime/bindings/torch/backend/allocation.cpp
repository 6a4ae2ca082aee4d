// Allocating and freeing: which allocator serves a request, and the warm path.

#include <new>
#include <optional>
#include <utility>

#include "tidemark/scope.hpp"

#include "bindings/torch/backend/backend.hpp"
#include "bindings/torch/backend/out_of_memory.hpp"
#include "bindings/torch/backend/snapshots.hpp"

namespace tidemark::pytorch {
namespace {

/// The current GPU, or null if the request is for PyTorch's own allocator to serve or refuse as it is.
Gpu* gpu_for_request(const Backend& backend, std::size_t bytes) {
  if (!backend.is_caching.load(std::memory_order_relaxed) || bytes >= abi::impossible_bytes) [[unlikely]] {
    return nullptr;
  }
  return backend.find_gpu(backend.gpus().size() <= 1 ? 0 : backend.torch.current_device());
}

[[gnu::always_inline]] inline void* allocate_on(const Backend& backend, Gpu& gpu, std::size_t bytes,
                                                TorchStream stream) {
  if (bytes == 0) return nullptr;
  TensorMemory& memory = gpu.memory();
  PrivatePools& pools = memory.private_pools();
  // PyTorch's stream sanitizer hears only of the blocks of its own allocator.
  if (*backend.torch.has_gpu_trace || (pools.any_open() && backend.is_running() && pools.takes(stream.handle)))
      [[unlikely]] {
    return allocate_natively(gpu, bytes, stream.handle);
  }

  if (Offloader* offloader = gpu.offloader()) [[unlikely]] {
    offloader->before_request(bytes, stream);
  }
  std::optional<ResumedScope> scope;
  TensorOptions options{.granularity = granularity_for(bytes, backend.torch.rounding_divisions(bytes))};
  if (backend.attribution.is_in_use()) {
    scope.emplace(backend.attribution.scope());
    options.label = backend.attribution.label();
  }
  void* block = memory.try_allocate(bytes, stream, options);
  if (block == nullptr) [[unlikely]] {
    block = allocate_after_shortage(gpu, bytes, stream, options);
  }
  if (is_reporting(backend.torch, gpu)) [[unlikely]] {
    report_allocation(gpu, block);
  }
  return block;
}

TorchStream current_stream_of(const Backend& backend, const Gpu& gpu) {
  return backend.torch.describe(backend.torch.current_stream(gpu.index));
}

abi::DataPtr* allocate(abi::DataPtr* result, abi::Allocator* self, std::size_t bytes) {
  const Backend& backend = Backend::get();
  Gpu* gpu = gpu_for_request(backend, bytes);
  if (gpu == nullptr) [[unlikely]] {
    backend.torch[abi::allocate](result, self, bytes);
    use_common_deleter(*result);
    return result;
  }
  void* block = allocate_on(backend, *gpu, bytes, current_stream_of(backend, *gpu));
  return new (result) abi::DataPtr{block, free_block, block, {.index = gpu->index}};
}

void* raw_alloc(abi::Allocator* self, std::size_t bytes) {
  const Backend& backend = Backend::get();
  Gpu* gpu = gpu_for_request(backend, bytes);
  if (gpu == nullptr) return backend.torch[abi::raw_alloc](self, bytes);
  return allocate_on(backend, *gpu, bytes, current_stream_of(backend, *gpu));
}

void* raw_alloc_with_stream(abi::Allocator* self, std::size_t bytes, StreamHandle stream) {
  const Backend& backend = Backend::get();
  Gpu* gpu = gpu_for_request(backend, bytes);
  if (gpu == nullptr) return backend.torch[abi::raw_alloc_with_stream](self, bytes, stream);
  // Only the current stream can be asked whether it is external, and it nearly always is the one.
  const TorchStream current = current_stream_of(backend, *gpu);
  return allocate_on(backend, *gpu, bytes,
                     current.handle == stream ? current : TorchStream{stream, stream == StreamHandle::process_default});
}

/// PyTorch's own allocator throws for an address that is no live block's.
void raw_delete(abi::Allocator* self, void* block) {
  const Backend& backend = Backend::get();
  if (const Gpu* gpu = backend.owner_of(block)) {
    if (!backend.is_running()) return;
    const std::optional<detail::PoolSpan> live = gpu->find_memory()->pool().find(block);
    if (live && live->start == block) return free_block(block);
  }
  backend.torch[abi::raw_delete](self, block);
}

abi::Deleter raw_deleter(abi::Allocator* self) {
  const abi::Deleter own = Backend::get().torch[abi::raw_deleter](self);
  return own == Backend::get().native_deleter ? free_block : own;
}

void record_stream(abi::Allocator* self, const abi::DataPtr& tensor, abi::CudaStream stream) {
  const Backend& backend = Backend::get();
  Gpu* owner = backend.owner_of(tensor.data);
  if (owner == nullptr) {
    // PyTorch's allocator ignores a block with any deleter but its own.
    abi::DataPtr as_its_own = tensor;
    if (tensor.deleter == free_block) as_its_own.deleter = backend.native_deleter;
    return backend.torch[abi::record_stream](self, as_its_own, stream);
  }
  const TorchStream user = backend.torch.describe(stream);
  if (stream.device.index == owner->index) return owner->memory().record_stream(tensor.data, user);
  if (Gpu* peer = backend.find_gpu(stream.device.index)) {
    owner->memory().record_peer_stream(tensor.data, peer->memory().runtime().device(), user.handle);
  }
}

void* get_base_allocation(abi::Allocator* self, void* address, std::size_t* size) {
  Gpu* gpu = Backend::get().owner_of(address);
  const std::optional<detail::PoolSpan> block = gpu != nullptr ? gpu->memory().pool().find(address) : std::nullopt;
  if (!block) return Backend::get().torch[abi::get_base_allocation](self, address, size);
  if (size != nullptr) *size = block->size;
  return block->start;
}

void init(abi::Allocator* self, int devices) {
  Backend::get().torch[abi::init](self, devices);
  if (devices > 0) Backend::get().add_gpus(devices);
}

void enable(abi::Allocator* self, bool is_caching) {
  Backend::get().torch[abi::enable](self, is_caching);
  Backend::get().is_caching = is_caching;
}

/// The observers are kept from PyTorch's own allocator, whose first failure is not yet an OOM.
void attach_oom_observer(abi::Allocator* /*self*/, abi::OomObserver observer) {
  Backend::get().add_oom_observer(std::move(observer));
}

}  // namespace

void free_block(void* block) {
  const Backend& backend = Backend::get();
  Gpu* gpu = backend.owner_of(block);
  if (gpu == nullptr) return backend.native_deleter(block);
  if (!backend.is_running()) [[unlikely]] {
    return;
  }
  if (is_reporting(backend.torch, *gpu)) [[unlikely]] {
    report_free(*gpu, block);
  }
  gpu->find_memory()->free(block);
}

void override_allocation(Subclass& subclass) {
  subclass.override_with(abi::allocate, allocate);
  subclass.override_with(abi::raw_alloc, raw_alloc);
  subclass.override_with(abi::raw_alloc_with_stream, raw_alloc_with_stream);
  subclass.override_with(abi::raw_delete, raw_delete);
  subclass.override_with(abi::raw_deleter, raw_deleter);
  subclass.override_with(abi::record_stream, record_stream);
  subclass.override_with(abi::get_base_allocation, get_base_allocation);
  subclass.override_with(abi::init, init);
  subclass.override_with(abi::enable, enable);
  subclass.override_with(abi::attach_oom_observer, attach_oom_observer);
}

}  // namespace tidemark::pytorch
