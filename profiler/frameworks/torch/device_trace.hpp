#pragma once

#include <atomic>
#include <cstddef>

#include "tidemark/torch/block_sizes.hpp"
#include "tidemark/torch/layouts.hpp"

#include "frameworks/cache_heap.hpp"
#include "frameworks/torch/trace_origins.hpp"

namespace tidemark::frameworks {

/// The library in which PyTorch's allocator calls the driver.
inline constexpr const char* torch_cache_library = "libc10_cuda";

/// Turns the trace of PyTorch's allocator on one device into a CacheHeap.
class DeviceTrace {
 public:
  /// If the trace `is_late`, the allocator has segments already. The driver's heap has those as blocks, so the tensors
  /// in them are left out here.
  DeviceTrace(int device, bool is_late, TraceOrigins::IsCapturing is_capturing);

  /// One call at a time, as the device's lock ensures. It waits for neither the recorder nor the interpreter.
  void follow(const torch_abi::TraceEntry& entry);
  /// Records the OOM that this thread has just passed to `follow`, and waits until it is in the recording. Call it
  /// without the device's lock.
  void out_of_memory(std::size_t ceiling, std::size_t device_free);

  PoolStats stats() const { return heap_.stats(); }

 private:
  void allocated(const torch_abi::TraceEntry& entry);
  void withhold(events::Mapping freed);

  const Label device_;
  const bool is_late_;
  std::atomic<bool> is_expandable_ = false;
  BlockSizes sizes_;
  TraceOrigins origins_;
  /// Nearly every free is completed by the very next entry, so it is recorded at once as one event. If another entry
  /// comes first, the block is in use on another stream, and becomes pending then.
  events::Mapping just_freed_;
  CacheHeap heap_;
};

}  // namespace tidemark::frameworks
