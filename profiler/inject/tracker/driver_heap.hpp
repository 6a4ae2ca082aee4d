#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory_resource>
#include <string_view>

#include "tidemark/events/heap_reporter.hpp"

#include "inject/tracker/deferred_calls.hpp"
#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// The memory of one kind that the driver has allocated for one device, by block and by calling library. It appears as
/// a heap in recordings.
///
/// The caller holds the lock of `calls` around every call but `report_oom` and the destructor.
class DriverHeap {
  struct Library {
    std::size_t reserved = 0;
    std::size_t peak = 0;
    std::uint64_t allocations = 0;

    void reserve(std::size_t bytes) noexcept;
  };

 public:
  /// Counts a block in the heap for as long as this object lives.
  class TrackedBlock {
   public:
    /// A block that has no address, such as an array, gets a synthetic one that no real memory has.
    TrackedBlock(DriverHeap& heap, events::Block block);
    TrackedBlock(const TrackedBlock&) = delete;
    TrackedBlock& operator=(const TrackedBlock&) = delete;
    ~TrackedBlock();

   private:
    DriverHeap& heap_;
    Library& library_;
    std::pmr::list<events::Block>::iterator block_;
  };

  /// Counts memory under its library for as long as this object lives, and nowhere else. It belongs to a framework's
  /// cache, which has a heap of its own.
  class CacheSegment {
   public:
    CacheSegment(DriverHeap& heap, const events::Block& block);
    CacheSegment(const CacheSegment&) = delete;
    CacheSegment& operator=(const CacheSegment&) = delete;
    ~CacheSegment() { library_.reserved -= bytes_; }

   private:
    Library& library_;
    std::size_t bytes_;
  };

  /// Memory that a pool has reserved but that holds no block. The driver does not say where it is, so its address is
  /// synthetic.
  class IdleReservation {
   public:
    explicit IdleReservation(DriverHeap& heap);
    IdleReservation(const IdleReservation&) = delete;
    IdleReservation& operator=(const IdleReservation&) = delete;
    ~IdleReservation();

    void set(std::size_t bytes, Label library);

   private:
    DriverHeap& heap_;
    std::list<events::Mapping>::iterator memory_;
    Label name_;
    Library* library_ = nullptr;  ///< that of `name_`, once it has had any bytes
  };

  DriverHeap(Label device, MemoryKind kind, DeferredCalls& calls, std::pmr::memory_resource& nodes);

  /// While this is on, a destroyed TrackedBlock leaves the metrics at once, but stays in the recording until `settle`.
  /// Programs destroy their contexts as they exit, and that must not make leaked blocks look freed.
  void defer_frees(bool defer) noexcept { defers_frees_ = defer; }
  /// Records the deferred frees, because the program has kept running. Creating a TrackedBlock does so too.
  void settle() noexcept;

  void count_oom() noexcept { ++stats_.ooms; }
  /// Records a failed allocation, and waits until the recorder has written it.
  void report_oom(std::size_t bytes, const events::Origin& origin, std::string_view explanation) const noexcept;

  /// With the segments of frameworks' caches.
  std::size_t reserved_by_libraries() const noexcept;
  /// The few libraries that hold the most, as in "libtorch 3.00 GiB, libnccl 512 MiB". Empty if none holds any memory.
  std::string largest_libraries() const;
  /// Adds what is allocated now.
  void add_present_to(MemoryReport& report) const;
  /// Adds each library's peak and count of allocations.
  void add_history_to(MemoryReport& report) const;

 private:
  Address synthetic_address(std::size_t bytes) noexcept;
  void reserve(Library& library, std::size_t bytes) noexcept;
  void give_back(Library& library, std::size_t bytes) noexcept;
  void record_free(const events::Block& block) noexcept;
  events::HeapSnapshot snapshot() const;

  DeferredCalls& calls_;
  PoolStats stats_;
  // Blocks and reservations keep iterators or pointers into these three, to avoid lookups: a pool's user may allocate
  // for every tensor.
  std::pmr::list<events::Block> blocks_;
  std::list<events::Mapping> idle_reservations_;
  std::map<std::string_view, Library> libraries_;
  std::pmr::list<events::Block> deferred_;
  bool defers_frees_ = false;
  Address next_synthetic_ = Address{1} << 63;  ///< the upper half of the address space is the kernel's
  events::HeapReporter reporter_;              // last, as a snapshot may begin at once
};

}  // namespace tidemark::inject
