#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "relocation/backoff.hpp"
#include "relocation/coldness.hpp"
#include "relocation/relocation_context.hpp"
#include "relocation/return_policy.hpp"
#include "relocation/stall_timer.hpp"
#include "relocation/ticker.hpp"

namespace tidemark::detail {

/// Whether a part of the room is worth making. It is for memory whose remainder can have host pages of its own.
enum class PartialRoom : std::uint8_t { useless, useful };

/// Keeps the device pool's coldest pages on the host while the device has no room for them, and brings them back.
///
/// Memory leaves during the allocation that needs the room. While any is on the host, each free is a chance to bring
/// some back, or to swap memory that work is using there for memory that lies idle on the device. So is each second
/// with no free, for which a thread runs meanwhile.
///
/// Thread-safe. The caller must not hold the relocation lock.
class Overflow final : private FreeListener {
 public:
  explicit Overflow(RelocationContext& context);
  ~Overflow() override { context_.allocator.set_free_listener(nullptr); }

  bool is_allowed() const { return limit_ != 0; }

  /// For a request that the pool has just refused. If cold memory cannot make room, the block itself goes on the host.
  /// Null if neither can be done.
  void* allocate(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options);
  /// Moves enough for the device to take `bytes` more, if the host has room for all of that.
  void make_room(std::size_t bytes, PartialRoom partial);
  /// Brings back what fits now, whatever has happened before.
  void bring_back();
  /// A further row for the report of a shortage of `bytes`, or nothing.
  std::string explain(std::size_t bytes);

  void advise_all(std::string_view name, Advice advice);
  /// Has the next review look for memory to swap.
  void reconsider();
  void release_spare_pages();
  /// Holds the pinned pool to what host pages now leave of `host_limit`.
  void share_host_limit();
  StallTimer& stalls() { return stalls_; }

  /// How much more may go to the host.
  std::size_t host_room() const;
  // For a wake, which does hold the relocation lock.
  void put_warmest_first(std::vector<PageExtent>& extents) const;
  /// Takes on extents that have been given host pages.
  void adopt(std::span<const PageExtent> extents);

  // As those of FrameworkPool.
  bool begin_offload(const void* block, std::size_t bytes);
  void end_offload(const void* block, std::size_t bytes) noexcept;
  std::size_t overflow_idle(std::size_t bytes);

 private:
  void after_free() noexcept override;
  bool tick() noexcept;
  void review() noexcept;

  // These need the relocation lock.
  bool send_coldest(std::size_t bytes, std::size_t margin, PartialRoom partial, const AllocationInfo* cause);
  void return_below(const ReturnPolicy::Reading& now, std::size_t peak);
  void swap_with_idle();
  void note_overflow(std::chrono::nanoseconds cost);
  ReturnPolicy::Reading read() const;

  void announce();

  RelocationContext& context_;
  const std::size_t limit_;
  std::optional<Coldness> coldness_;  // only if overflow is allowed
  StallTimer stalls_{context_};
  std::mutex sharing_mutex_;  // so that an older figure of the host pages cannot replace a newer one
  std::atomic<bool> has_announced_{false};
  std::atomic<bool> has_seen_free_{false};
  std::atomic<bool> has_shut_down_{false};

  // The relocation lock guards the rest.
  ReturnPolicy returns_;
  Backoff swaps_{64};
  std::uint64_t last_swap_ = 0;  // each is a moment of `coldness_`
  std::optional<std::uint64_t> last_idle_search_;
  Fences unfinished_;
  std::string obstacle_;  // to the last attempt to make room

  Ticker ticker_;  // last, as it uses the rest
};

}  // namespace tidemark::detail
