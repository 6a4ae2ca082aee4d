// The statistics, the limit and the cache, each of which covers both allocators. PyTorch's own is called first, and
// refuses bad arguments.

#include <cstddef>

#include "bindings/torch/backend/backend.hpp"

namespace tidemark::pytorch {
namespace {

abi::StatsHead* get_device_stats(abi::StatsHead* result, abi::Allocator* self, abi::DeviceIndex device) {
  const LibTorch& torch = Backend::get().torch;
  torch[abi::get_device_stats](result, self, device);
  std::byte* const tail = reinterpret_cast<std::byte*>(result) + abi::stats_tail_offset(torch.layout.minor);
  Gpu& gpu = *Backend::get().find_gpu(device);
  gpu.statistics.add_to(*result, *reinterpret_cast<abi::StatsTail*>(tail), gpu.figures());
  return result;
}

void reset_accumulated_stats(abi::Allocator* self, abi::DeviceIndex device) {
  Backend::get().torch[abi::reset_accumulated_stats](self, device);
  Gpu& gpu = *Backend::get().find_gpu(device);
  gpu.statistics.reset_accumulated(gpu.figures());
}

void reset_peak_stats(abi::Allocator* self, abi::DeviceIndex device) {
  Backend::get().torch[abi::reset_peak_stats](self, device);
  Gpu& gpu = *Backend::get().find_gpu(device);
  if (const TensorMemory* memory = gpu.memory_in_use()) memory->runtime().reset_peaks();
  gpu.statistics.reset_peaks(gpu.figures());
}

double get_memory_fraction(abi::Allocator* self, abi::DeviceIndex device) {
  Gpu* gpu = Backend::get().find_gpu(device);
  return gpu != nullptr ? gpu->memory_fraction() : Backend::get().torch[abi::get_memory_fraction](self, device);
}

void set_memory_fraction(abi::Allocator* self, double fraction, abi::DeviceIndex device) {
  Backend::get().torch[abi::set_memory_fraction](self, fraction, device);
  Backend::get().find_gpu(device)->set_memory_fraction(fraction);
}

void empty_cache(abi::Allocator* self, abi::PoolId pool) {
  const Backend& backend = Backend::get();
  backend.torch[abi::empty_cache](self, pool);
  if (pool != abi::PoolId{} || backend.gpus().empty() || !backend.is_running()) return;
  for (Gpu* gpu : backend.gpus()) gpu->trim();
}

/// Bounds the workspaces that cudnn.benchmark tries.
void cache_info(abi::Allocator* self, abi::DeviceIndex device, std::size_t* largest) {
  Gpu* gpu = Backend::get().find_gpu(device);
  if (gpu == nullptr) return Backend::get().torch[abi::cache_info](self, device, largest);
  *largest = gpu->memory().room();
}

}  // namespace

void override_figures(Subclass& subclass) {
  subclass.override_with(abi::get_device_stats, get_device_stats);
  subclass.override_with(abi::reset_accumulated_stats, reset_accumulated_stats);
  subclass.override_with(abi::reset_peak_stats, reset_peak_stats);
  subclass.override_with(abi::get_memory_fraction, get_memory_fraction);
  subclass.override_with(abi::set_memory_fraction, set_memory_fraction);
  subclass.override_with(abi::empty_cache, empty_cache);
  subclass.override_with(abi::cache_info, cache_info);
}

}  // namespace tidemark::pytorch
