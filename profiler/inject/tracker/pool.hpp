#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "inject/tracker/driver_heap.hpp"
#include "inject/tracker/gauges.hpp"

namespace tidemark::inject {

/// One of CUDA's stream-ordered memory pools. Its blocks are known from the calls, but its reserved size only from
/// periodic queries: it grows in steps that the driver chooses, and shrinks whenever a stream is synchronised.
///
/// Its unused reservation is attributed to the library that last allocated from it.
class Pool {
 public:
  /// A block of the pool. It keeps the pool alive, as a block does in the driver.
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
  /// Whether any block of this pool has been counted. The tracker leaves out a pool that a Tidemark allocator reports
  /// itself.
  bool is_counted() const noexcept { return is_counted_; }
  void set_reserved(std::size_t bytes);

  Handle handle = 0;  ///< 0 for a default pool that the program has never looked up

 private:
  Place place_;
  DriverHeap& heap_;
  DriverHeap::IdleReservation idle_;
  Label library_;
  std::size_t reserved_ = 0;
  std::size_t live_ = 0;
  bool is_counted_ = false;
};

/// The memory that the driver holds on one device for graphs' allocation nodes. Those allocate and free as the graphs
/// run, with no driver call, so all the memory in use is shown as one block, resized at each query.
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
