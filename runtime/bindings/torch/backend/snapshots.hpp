#pragma once

#include <cstddef>

#include "bindings/torch/backend/gpu.hpp"

// Tells PyTorch's history and profiler of the runtime's blocks. The calls may take Python's lock, so hold no other.
namespace tidemark::pytorch {

/// Whether the calling thread has to report its allocations and frees.
inline bool is_reporting(const LibTorch& torch, const Gpu& gpu) {
  return gpu.history.is_enabled() || torch.is_profiling_memory();
}

/// Comes after the allocation, and ignores a block that is not the runtime's.
void report_allocation(Gpu& gpu, void* block);
/// Comes before the free.
void report_free(Gpu& gpu, void* block);
/// Comes after memory has gone back to the driver.
void report_trim(Gpu& gpu);
void report_oom(Gpu& gpu, std::size_t bytes, StreamHandle stream, std::size_t device_free);

/// Whether this thread's snapshots have the runtime's memory too. By default only those of PyTorch's C++ pickler do:
/// communication libraries register the segments of a snapshot for good, and the runtime's pages move.
void include_runtime_in_snapshots(bool include);

}  // namespace tidemark::pytorch
