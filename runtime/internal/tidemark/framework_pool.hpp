#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/pool_figures.hpp"
#include "tidemark/runtime.hpp"

namespace tidemark::detail {

struct Core;

/// A runtime's device pool, as a framework's allocator needs it when the framework keeps some memory of its own: the
/// two share one limit and one set of peaks, and the framework captures its graphs itself.
///
/// It must not outlive the runtime. Thread-safe. A forked child may call only `holds` and `try_allocate`.
class TIDEMARK_API FrameworkPool {
 public:
  explicit FrameworkPool(Runtime& runtime);

  /// Promises that a stream from `framework_stream` is never destroyed, which saves a lock and a driver call on each
  /// allocation.
  static void promise_lasting(const Stream& stream) noexcept;

  /// As Runtime::allocate_raw on a stream from `framework_stream`, but a shortage returns null: it spills no buffer,
  /// and is not an OOM. Like PyTorch's own pool, it first takes back the pending blocks whose streams are done.
  void* try_allocate(std::size_t bytes, const Stream& stream, const AllocationOptions& options) const;
  /// Whether the address is in the pool's memory. On pages it nearly always takes no lock.
  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(range_.data()) <
               range_.size() ||
           holds_elsewhere(address);
  }
  /// The live block that has the address, which need not be its start.
  std::optional<PoolSpan> find(const void* address) const;
  /// Whether the address is in a freed block that still waits for another stream.
  bool is_pending(const void* address) const;

  /// Frees a live block of the runtime's pinned pool that no queued work uses, so that the next request can have it.
  void free_idle_pinned(void* block) const noexcept;
  /// As in that pool's PoolStats, but cheap enough to ask at every allocation.
  std::size_t pinned_reserved() const;
  /// What overflow's host pages leave of that pool's limit.
  std::size_t pinned_limit() const;

  /// Says how much memory the framework holds itself. It counts against the limit, and in PoolFigures' peaks.
  void set_outside(const OutsideMemory& outside) const;
  /// As Runtime::set_limit, but a limit that cannot be met is set all the same. The pool then does not grow.
  void force_limit(Limit limit) const;
  /// Trims, spills and overflows until the framework can take `bytes` more itself. False if that cannot be done.
  bool make_room(std::size_t bytes) const;
  /// Nothing can overflow during a capture, so this makes room before one: for as much as the blocks have been above
  /// their present size, which covers work that was warmed up, and `margin` more. Without overflow it does nothing.
  void make_room_for_capture(std::size_t margin) const;
  PoolFigures figures() const;
  /// All of the pool's memory, by address. It visits every block.
  std::vector<PoolSpan> spans() const;

  // For a framework that can copy blocks to the host and free them, which costs less than moving their pages.

  /// The most that the pool can hold on the device now. It asks the driver.
  std::size_t device_room() const;
  /// Makes later work on the stream follow all that the context has queued. False if there is a capture.
  bool follow_context(StreamHandle stream) const;
  /// Counts a live block as offloaded, just before it is copied and freed. False if overflow has no room for it.
  bool begin_offload(const void* block, std::size_t bytes) const;
  /// Its copy on the host has gone. `block` has the contents now, or is null if nobody wanted them.
  void end_offload(const void* block, std::size_t bytes) const noexcept;
  /// Runs `action`, which is part of offloading, and counts for how long `stream` stands still meanwhile as a cost of
  /// overflow. It adds no wait. With no stream, it counts the host's time. `block` is the live one to blame, or null.
  void time_stall(std::optional<StreamHandle> stream, const void* block, const std::function<void()>& action) const;
  /// Counts the stalls that their streams have passed. That happens by itself within a second.
  void collect_stalls() const noexcept;
  /// Overflows about `bytes` of the blocks that no work has used since the previous call, or as many as there are, and
  /// returns how much. With 0 it only marks the time. It waits for the device if there is anything to move.
  std::size_t overflow_idle(std::size_t bytes) const;

  /// Between these two, the pool makes no call that would break a capture. They nest, and the first comes before
  /// `origin` begins to capture, if it can.
  void begin_capture(StreamHandle origin) const;
  void end_capture() const noexcept;
  /// Counts the framework's live graphs. While there is one, each of its streams keeps the memory that it has freed.
  void count_graphs(int change) const noexcept;

 private:
  bool holds_elsewhere(const void* address) const;

  Core& core_;
  std::span<const std::byte> range_;
};

}  // namespace tidemark::detail
