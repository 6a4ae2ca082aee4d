#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "allocator/allocator.hpp"
#include "buffers/buffer_counters.hpp"
#include "buffers/buffer_registry.hpp"
#include "buffers/coherence.hpp"
#include "buffers/lru_list.hpp"
#include "buffers/transfer_streams.hpp"
#include "relocation/overflow.hpp"
#include "relocation/sleep.hpp"

namespace tidemark::detail {

/// Makes room in one runtime's pools, for buffers and raw blocks alike. It drops caches, then evicts the least recently
/// used buffers, and then lets the device's memory overflow. It also holds what the buffers share: the transfer
/// streams, the registry and the counters.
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
  Overflow& overflow() { return overflow_; }

  /// Allocates, and makes room if the pool is full. On the host, that drops copies that the device also has. The caller
  /// holds the residency lock. Throws OutOfMemory when nothing more can be evicted.
  std::byte* allocate(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options,
                      SpillCause cause = SpillCause::buffer);
  /// As `allocate`, for a raw block that has just failed to fit. It takes the residency lock itself.
  void* allocate_raw(std::size_t bytes, const StreamTimeline& timeline, const AllocationOptions& options);

  // These are as those of Runtime and FrameworkPool. The caller must not hold the residency lock.
  std::size_t trim();
  void set_limit(std::size_t bytes);
  void force_limit(std::size_t bytes);
  bool make_room(std::size_t bytes);
  std::size_t sleep(const SleepOptions& options);
  bool is_asleep(const void* address) const { return sleep_.is_asleep(address); }
  std::size_t wake(const std::vector<std::string>& names);

 private:
  std::byte* allocate_after_shortage(std::size_t bytes, const StreamTimeline& timeline,
                                     const AllocationOptions& options, SpillCause cause);
  bool evict_until(MemoryKind kind, std::size_t bytes, SpillCause cause, const std::function<bool()>& fits,
                   std::string& trouble);
  bool clear_device(std::size_t bytes, std::string& trouble, PartialRoom partial = PartialRoom::useless);
  bool apply_limit(std::size_t bytes, std::string& trouble);
  std::string explain_shortage(std::size_t bytes, const std::string& trouble);

  Allocator& allocator_;
  UseClock clock_;
  LruList on_device_{clock_};
  LruList on_both_{clock_};
  BufferRegistry registry_;
  BufferCounters counters_;

  std::mutex mutex_;
  TransferStreams transfers_{allocator_.timelines()};
  std::list<std::function<void()>> caches_;

  RelocationContext relocation_{allocator_};
  Overflow overflow_{relocation_};
  Sleep sleep_{relocation_, overflow_};
};

}  // namespace tidemark::detail
