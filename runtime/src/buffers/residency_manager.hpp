#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>

#include "allocator/allocator.hpp"
#include "buffers/buffer_counters.hpp"
#include "buffers/buffer_registry.hpp"
#include "buffers/coherence.hpp"
#include "buffers/lru_list.hpp"
#include "buffers/transfer_streams.hpp"

namespace tidemark::detail {

/// Allocates memory for one runtime's buffers, and evicts the least recently used when a pool is full. It also holds
/// what those buffers share: the transfer streams, the registry and the counters.
///
/// Its mutex is the *residency lock*. It must be held to allocate or free a side of a buffer, or to copy between sides,
/// and it is taken before any buffer's lock.
class ResidencyManager {
 public:
  /// Registers a cache for as long as this object lives. When memory is short, caches are dropped before any buffer is
  /// spilled.
  class CacheRegistration {
   public:
    /// `drop` runs with the residency lock held. It may destroy buffers, but must not use them or wait for a thread
    /// that does. A registration must not be created or destroyed under that lock, and must not outlive the manager.
    CacheRegistration(ResidencyManager& residency, std::function<void()> drop);
    CacheRegistration(const CacheRegistration&) = delete;
    CacheRegistration& operator=(const CacheRegistration&) = delete;
    ~CacheRegistration();

   private:
    ResidencyManager& residency_;
    std::list<std::function<void()>>::iterator entry_;
  };

  explicit ResidencyManager(Allocator& allocator) : allocator_{allocator} {}

  std::mutex& mutex() { return mutex_; }
  UseClock& clock() { return clock_; }
  /// The candidates for eviction from a side. For the device, these are all buffers that own device memory. For the
  /// host, they are the buffers that have both sides.
  LruList& lru(Side side) { return side == Side::device ? on_device_ : on_both_; }
  BufferRegistry& registry() { return registry_; }
  BufferCounters& counters() { return counters_; }
  TransferStreams& transfers() { return transfers_; }

  /// Allocates, and makes room if the pool is full. On the device it drops caches and then spills buffers; on the host
  /// it drops copies that the device also has. The caller holds the residency lock. Throws OutOfMemory when nothing
  /// more can be evicted.
  std::byte* allocate(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options,
                      SpillCause cause = SpillCause::buffer);
  /// As `allocate`, for a raw block that has just failed to fit. It takes the residency lock itself.
  void* allocate_raw(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options);

 private:
  std::byte* make_room(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options,
                       SpillCause cause);

  Allocator& allocator_;
  UseClock clock_;
  LruList on_device_{clock_};
  LruList on_both_{clock_};
  BufferRegistry registry_;
  BufferCounters counters_;

  std::mutex mutex_;
  TransferStreams transfers_{allocator_.timelines()};
  std::list<std::function<void()>> caches_;
};

}  // namespace tidemark::detail
