#pragma once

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

  Allocator& allocator;
  Device& device = allocator.device();
  Pool& pool = allocator.pool(MemoryKind::device);
  /// The *relocation lock*. It is taken after the residency lock, and before work is held or the pool is locked.
  std::mutex mutex;

 private:
  std::optional<StreamHandle> stream_;
};

}  // namespace tidemark::detail
