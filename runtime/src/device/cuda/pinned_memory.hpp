#pragma once

#include <cstddef>
#include <map>
#include <mutex>

#include "tidemark/memory_stats.hpp"

#include "device/cuda/context.hpp"
#include "device/cuda/driver.hpp"

namespace tidemark::cuda {

/// Pinned and write-combined host memory. Thread-safe.
///
/// The driver locks 2 MiB at a time. So for a large pinned size that is no multiple of that, this maps memory of the
/// kind that the driver would, and registers it.
class PinnedMemory {
 public:
  PinnedMemory(const Driver& driver, const Context& context) : driver_{driver}, context_{context} {}

  /// These have the contracts of Device's calls.
  std::byte* allocate(MemoryKind kind, std::size_t bytes);
  void free(std::byte* start) noexcept;

 private:
  std::byte* try_register(std::size_t bytes);

  const Driver& driver_;
  const Context& context_;
  std::mutex mutex_;
  std::map<std::byte*, std::size_t> registered_;
};

}  // namespace tidemark::cuda
