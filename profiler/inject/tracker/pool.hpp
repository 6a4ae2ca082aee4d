#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "inject/tracker/driver_heap.hpp"
#include "inject/tracker/gauges.hpp"

namespace tidemark::inject {

/// A stream-ordered pool. Its blocks are known from the calls, but what it reserves only from a reading now and then:
/// it grows in steps of the driver's choosing, and shrinks whenever a stream is synchronised.
///
/// What it has to spare goes under the library that last allocated from it.
class Pool {
 public:
  /// A block, which keeps its pool alive as the driver's does.
  class TrackedBlock {
   public:
    TrackedBlock(std::shared_ptr<Pool> pool, const events::Block& block);
    TrackedBlock(const TrackedBlock&) = delete;
    TrackedBlock& operator=(const TrackedBlock&) = delete;
    ~TrackedBlock();

   private:
    std::shared_ptr<Pool> pool_;
    std::size_t bytes_;
    std::optional<DriverHeap::TrackedBlock> entry_;
  };

  Pool(Place place, DriverHeap& heap) : place_{place}, heap_{heap}, idle_{heap} {}

  Place place() const noexcept { return place_; }
  /// Whether a block of it has ever been counted. One that an allocator reports for itself is not the ledger's.
  bool is_counted() const noexcept { return is_counted_; }
  void set_reserved(std::size_t bytes);

  Handle handle = 0;  ///< none for a default pool that the program has never asked after

 private:
  Place place_;
  DriverHeap& heap_;
  DriverHeap::IdleReservation idle_;
  Label library_;
  std::size_t reserved_ = 0;
  std::size_t live_ = 0;
  bool is_counted_ = false;
};

/// What the driver holds on one device for the allocations of graphs. Those come and go as the graphs run, with no
/// call, so all that is in use is shown as one block, which follows the readings.
class GraphMemory {
 public:
  GraphMemory(DriverHeap& heap, const events::Origin& origin) : heap_{heap}, origin_{origin}, idle_{heap} {}

  void update(Gauges::Graphs reading);

 private:
  DriverHeap& heap_;
  events::Origin origin_;
  DriverHeap::IdleReservation idle_;
  std::size_t used_ = 0;
  std::optional<DriverHeap::TrackedBlock> entry_;
};

}  // namespace tidemark::inject
