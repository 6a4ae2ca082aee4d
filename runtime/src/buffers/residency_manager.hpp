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

/// What one runtime's buffers share: the transfer streams, the order of spilling, and the accounts.
///
/// Its lock is taken before any buffer's, by whoever gives a buffer memory, takes it away or copies between its sides.
class ResidencyManager {
 public:
  /// Keeps a cache on the list of those that are dropped before any buffer is spilled.
  class CacheRegistration {
   public:
    /// `drop` runs with the mover's lock held. It may destroy buffers, but not use them, and must not wait for a thread
    /// that does. This must not be made or destroyed under that lock, and must go before the mover does.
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
  /// Those that might give up that side: any with device memory of its own, and for the host those that have both.
  LruList& lru(Side side) { return side == Side::device ? on_device_ : on_both_; }
  BufferRegistry& registry() { return registry_; }
  BufferCounters& counters() { return counters_; }
  TransferStreams& transfers() { return transfers_; }

  /// Allocates, and if the pool is full makes room: it drops caches and then spills buffers, or on the host drops
  /// copies that the device has too. It needs the lock. Throws OutOfMemory when nothing more can go.
  std::byte* allocate(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options,
                      SpillCause cause = SpillCause::buffer);
  /// The same for a raw block that has just failed to fit. It takes the lock.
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
