#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory_resource>
#include <mutex>
#include <string_view>

#include "tidemark/events/heap_reporter.hpp"

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// One device's memory of one kind, by block and by library. It is a heap in recordings.
///
/// `guard` is held around every call but `report_oom` and the destructor.
class DriverHeap {
  struct Library {
    std::size_t reserved = 0;
    std::size_t peak = 0;
    std::uint64_t allocations = 0;
  };

 public:
  /// A block, which is in the book while this lives.
  class TrackedBlock {
   public:
    /// A block that has no address, such as an array, is given one that no real memory has.
    TrackedBlock(DriverHeap& heap, events::Block block);
    TrackedBlock(const TrackedBlock&) = delete;
    TrackedBlock& operator=(const TrackedBlock&) = delete;
    ~TrackedBlock();

   private:
    DriverHeap& heap_;
    Library& library_;
    std::pmr::list<events::Block>::iterator block_;
  };

  /// Memory that is reserved and holds no block. The driver does not say where that is, so it too has made-up
  /// addresses.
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

  DriverHeap(Label device, MemoryKind kind, std::mutex& guard, std::pmr::memory_resource& nodes);

  /// Entries that go while this is on leave the metrics at once, but stay in the recording until `settle`. Programs
  /// destroy their contexts as they exit, and that must not pass for having freed what had leaked.
  void defer_frees(bool defer) noexcept { defers_frees_ = defer; }
  /// Records those frees, as the program has gone on. A new entry does so too.
  void settle() noexcept;

  void count_oom() noexcept { ++stats_.ooms; }
  /// Waits for the recorder.
  void report_oom(std::size_t bytes, const events::Origin& origin, std::string_view explanation) const noexcept;

  std::size_t reserved() const noexcept { return stats_.bytes.reserved; }
  /// "libtorch 3.00 GiB, libnccl 512 MiB": the few that hold the most. Empty if none holds any.
  std::string largest_libraries() const;
  /// What is allocated now.
  void add_present_to(MemoryReport& report) const;
  /// Each library's peak and count.
  void add_history_to(MemoryReport& report) const;

 private:
  Address synthetic_address(std::size_t bytes) noexcept;
  void reserve(Library& library, std::size_t bytes) noexcept;
  void give_back(Library& library, std::size_t bytes) noexcept;
  void record_free(const events::Block& block) noexcept;
  events::HeapSnapshot snapshot() const;

  std::mutex& guard_;
  PoolStats stats_;
  // Entries and spares keep their places in these three, as a pool's user may allocate for every tensor.
  std::pmr::list<events::Block> blocks_;
  std::list<events::Mapping> idle_reservations_;
  std::map<std::string_view, Library> libraries_;
  std::pmr::list<events::Block> deferred_;
  bool defers_frees_ = false;
  Address next_synthetic_ = Address{1} << 63;  ///< the upper half of the address space is the kernel's
  events::HeapReporter reporter_;              // last, as a snapshot may begin at once
};

}  // namespace tidemark::inject
