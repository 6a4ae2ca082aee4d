// The private pools, which PyTorch's own allocator serves. The backend only follows the calls that concern them.

#include <memory>
#include <utility>

#include "bindings/torch/backend/backend.hpp"

namespace tidemark::pytorch {
namespace {

/// Only for a device that PyTorch's own allocator has just accepted.
Gpu& accepted_gpu(abi::DeviceIndex device) { return *Backend::get().find_gpu(device); }

void begin_allocate_to_pool(abi::Allocator* self, abi::DeviceIndex device, abi::PoolId pool, abi::StreamFilter filter) {
  const LibTorch& torch = Backend::get().torch;
  torch[abi::begin_allocate_to_pool](self, device, pool, filter);
  const StreamHandle current = torch.describe(torch.current_stream(device)).handle;
  accepted_gpu(device).memory().private_pools().begin(pool, current, std::move(filter));
}

void end_allocate_to_pool(abi::Allocator* self, abi::DeviceIndex device, abi::PoolId pool) {
  // First, or another thread's request could reach PyTorch's default pool.
  if (Gpu* gpu = Backend::get().find_gpu(device)) gpu->memory().private_pools().end(pool);
  Backend::get().torch[abi::end_allocate_to_pool](self, device, pool);
}

void release_pool(abi::Allocator* self, abi::DeviceIndex device, abi::PoolId pool) {
  const Backend& backend = Backend::get();
  const bool is_last = backend.torch[abi::get_pool_use_count](self, device, pool) == 1;
  backend.torch[abi::release_pool](self, device, pool);
  if (!is_last || !backend.is_running()) return;
  Gpu& gpu = accepted_gpu(device);
  gpu.set_use_on_oom(pool, false);
  if (TensorMemory* memory = gpu.find_memory()) memory->private_pools().forget(pool);
}

void set_use_on_oom(abi::Allocator* self, abi::DeviceIndex device, abi::PoolId pool, bool use) {
  Backend::get().torch[abi::set_use_on_oom](self, device, pool, use);
  accepted_gpu(device).set_use_on_oom(pool, use);
}

void short_set_use_on_oom(abi::Allocator* self, abi::DeviceIndex device, abi::PoolId pool) {
  Backend::get().torch[abi::short_set_use_on_oom](self, device, pool);
  accepted_gpu(device).set_use_on_oom(pool, true);
}

abi::CheckpointDelta* set_checkpoint_pool_state(abi::CheckpointDelta* result, abi::Allocator* self,
                                                abi::DeviceIndex device, std::shared_ptr<void> state) {
  Backend::get().torch[abi::set_checkpoint_pool_state](result, self, device, std::move(state));
  for (abi::DataPtr& block : result->allocated) use_common_deleter(block);
  return result;
}

abi::DataPtr* allocate_with_address(abi::DataPtr* result, abi::Allocator* self, std::size_t bytes, void* address) {
  Backend::get().torch[abi::allocate_with_address](result, self, bytes, address);
  use_common_deleter(*result);
  return result;
}

}  // namespace

void override_pools(Subclass& subclass) {
  subclass.override_with(abi::begin_allocate_to_pool, begin_allocate_to_pool);
  subclass.override_with(abi::end_allocate_to_pool, end_allocate_to_pool);
  subclass.override_with(abi::release_pool, release_pool);
  subclass.override_with(abi::set_checkpoint_pool_state, set_checkpoint_pool_state);
  subclass.override_with(abi::allocate_with_address, allocate_with_address);
  if (Backend::get().torch.layout.minor >= abi::longer_signatures_since) {
    subclass.override_with(abi::set_use_on_oom, set_use_on_oom);
  } else {
    subclass.override_with(abi::short_set_use_on_oom, short_set_use_on_oom);
  }
}

}  // namespace tidemark::pytorch
