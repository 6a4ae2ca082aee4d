#pragma once

#include <cstddef>
#include <mutex>
#include <optional>

#include "allocator/allocator.hpp"

namespace tidemark::detail {

/// What overflow and sleep share.
class RelocationContext {
 public:
  explicit RelocationContext(Allocator& its_allocator) : allocator{its_allocator} {}
  RelocationContext(const RelocationContext&) = delete;
  RelocationContext& operator=(const RelocationContext&) = delete;
  ~RelocationContext() {
    if (stream_) device.destroy_stream(*stream_);
  }

  /// For their copies. It is idle whenever the lock is free.
  StreamHandle stream() {
    if (!stream_) stream_ = device.create_stream();
    return *stream_;
  }

  struct HostMemory {
    std::size_t in_use;
    std::size_t limit;
  };
  /// Host pages are locked RAM, as pinned blocks are, so the two share `host_limit`. No pool may be locked.
  HostMemory host_memory() const {
    const PoolStats pinned = allocator.pool(MemoryKind::pinned).stats();
    return {.in_use = pinned.bytes.requested + pinned.bytes.padding + pool.stats().residency.overflowed,
            .limit = pinned.limit};
  }

  Allocator& allocator;
  Device& device = allocator.device();
  Pool& pool = allocator.pool(MemoryKind::device);
  /// The *relocation lock*. It is taken after the residency lock, and before work is held or the pool is locked.
  std::mutex mutex;

 private:
  std::optional<StreamHandle> stream_;
};

}  // namespace tidemark::detail
