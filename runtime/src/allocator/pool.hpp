#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tidemark/allocation.hpp"
#include "tidemark/events/heap_reporter.hpp"
#include "tidemark/memory_stats.hpp"
#include "tidemark/pool_figures.hpp"

#include "allocator/oom_report.hpp"
#include "allocator/peak.hpp"
#include "allocator/policy.hpp"
#include "allocator/pool_state.hpp"
#include "allocator/pool_totals.hpp"
#include "allocator/sanitizer_annotations.hpp"
#include "allocator/trough.hpp"

namespace tidemark::detail {

/// Whether an address is the start of a live block of a pool.
enum class BlockStatus : std::uint8_t {
  found,
  not_live,  ///< in its memory, but no live block starts there
  foreign,
};

/// What lies at an address in a pool's memory.
struct PointerLookup {
  MemoryKind kind{};
  bool live = false;       ///< whether a live block has it, if only as padding. The rest is about that block
  std::size_t offset = 0;  ///< of the address, within the block
  std::size_t requested = 0;
  Label label;
  bool asleep = false;
};

enum class OnShortage : std::uint8_t { return_null, throw_error };

/// A stream-ordered caching allocator for one kind of memory. Thread-safe.
///
/// A request first tries take_warm, which looks only at memory that its stream can use at once: clean spans, and spans
/// that the stream itself has freed. That makes no driver call, and takes one lock: the StreamCache's for a small block
/// on pages, and otherwise the pool's. If nothing fits, allocate_missed runs a SlowPath.
///
/// Locks nest in the order pool, stream cache, timeline.
class Pool {
 public:
  Pool(Timelines& timelines, const Policy& policy);

  static AllocationInfo info_for(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options) {
    return {bytes, options.label, options.where, stream.sync_point(), current_scope(), current_provenance()};
  }

  Backing backing() const { return policy_.backing; }

  /// Null unless the stream has free memory that fits. `bytes` is not 0 and the alignment is valid.
  void* take_warm(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options) {
    if (bytes > largest_limit) return nullptr;
    const Provenance provenance = current_provenance();  // before any lock, as it may walk a stack
    if (!state_.caches().enabled() || (options.alignment | options.granularity) > min_alignment)
      return take_any(bytes, stream, options, provenance);
    return bytes <= small_size_ ? take_small(bytes, stream, options, provenance)
                                : take_large(bytes, stream, options, provenance);
  }
  /// For a request that take_warm could not meet.
  void* allocate_missed(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                        OnShortage on_shortage) {
    return allocate_slowly(bytes, stream, options, on_shortage, 0);
  }
  /// For one that allocate_missed could not meet. Up to `host_room` of the block may be in host pages. Null on a
  /// shortage.
  void* allocate_on_host(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                         std::size_t host_room) {
    return allocate_slowly(bytes, stream, options, OnShortage::return_null, host_room);
  }
  /// With `only`, a block of any other stream counts as not live.
  BlockStatus free(void* address, TimelineId only = no_timeline) noexcept {
    if (StreamCache* cache = state_.caches().holding(address)) return free_small(*cache, address, only);
    const std::size_t offset = distance(large_zone_.data(), address);
    return offset < large_zone_.size() ? free_large(offset, only) : free_any(address, only);
  }
  /// Frees a live block whose owner knows all the work that may still use it, which need not be in stream order.
  void free_after(void* address, std::vector<SyncPoint> uses) noexcept;
  BlockStatus use_on(const void* address, const StreamTimeline& stream);
  /// For a live block that the runtime itself may use at any time.
  void keep_awake(const void* address);
  /// For any address, not only the start of a block. Nothing if it is not in this pool's memory.
  std::optional<PointerLookup> look_up(const void* address);

  /// The addresses that are always the pool's, if it has any, and whether another may be. Neither takes a lock.
  std::span<const std::byte> range() const { return state_.store().range(); }
  bool may_hold(const void* address) const { return state_.store().may_hold(address); }

  std::size_t trim();
  /// Waits as `trim` does, but gives nothing back.
  void finish_frees() {
    Lock lock{lock_};
    await_idle(lock);
  }
  /// Gives back idle memory, waiting as `trim` does, until the device could take `bytes` more. False if it still
  /// cannot.
  bool trim_for(std::size_t bytes);
  /// Gives nothing back. A pool that is above its limit does not grow.
  void set_limit(std::size_t bytes);
  /// Reclaims the memory that a reopened timeline's last user freed, which the graph that has it now would otherwise
  /// hold.
  void reset_timeline(const StreamTimeline& timeline);
  /// Reclaims what frameworks' streams are done with. That cannot be found out once the capture has begun.
  void prepare_for_capture() const;
  /// Returns once no call that began earlier is giving memory back to the driver.
  void finish_freeing() const { const std::scoped_lock lock{lock_}; }

  PoolStats stats() const;
  std::size_t reserved() const {
    const std::scoped_lock lock{lock_};
    return state_.store().reserved();
  }
  void reset_peaks();
  void validate() const;

  // As those of FrameworkPool.
  void set_outside(const OutsideMemory& outside);
  PoolFigures figures() const;
  std::optional<PoolSpan> find(const void* address, PoolSpan::State state);
  std::vector<PoolSpan> spans() const;
  /// Whether a pending block may be waiting for a single stream. It takes no lock.
  bool awaits_streams() const { return state_.awaits_streams(); }
  /// Frees those whose streams are done, unless a capture is under way.
  void collect_from_streams();
  void sample_peaks();

  /// Sends an OOM to the recorder. No pool's lock may be held.
  void report_refusal(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                      std::string_view explanation) const noexcept;
  /// With `held`, tells the recorder that the free memory of live graphs is pending; without, withdraws that. Withdraw
  /// it before any of that memory can be reused, and report it again once a capture or a graph has ended.
  void report_graph_memory(bool held) noexcept;

 private:
  friend class LockedPool;
  using Lock = std::unique_lock<SpinLock>;

  /// Field by field: a whole AllocationInfo would be put together on the stack, and copying it from there stalls.
  static void assign(Span& block, const StreamTimeline& taker, std::size_t bytes, const StreamTimeline& stream,
                     const AllocationOptions& options, Provenance provenance) {
    block.sync_point = taker.sync_point();
    block.info.requested = bytes;
    block.info.label = options.label;
    block.info.where = options.where;
    block.info.stream = stream.sync_point();
    block.info.scope = current_scope();
    block.info.provenance = provenance;
    block.info.marks = {};
  }

  BlockShape shape_for(std::size_t bytes, const AllocationOptions& options) const {
    return {round_up(bytes + policy_.red_zone, std::max(options.granularity, min_alignment)),
            std::max(options.alignment, min_alignment)};
  }
  Zone zone_for(BlockShape shape) const { return shape.padded_size() <= small_size_ ? Zone::small : Zone::large; }

  // In pool_warm.cpp.
  void* take_small(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                   Provenance provenance);
  void* take_large(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                   Provenance provenance);
  void* take_any(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                 Provenance provenance);
  void* take_cached(BlockShape shape, std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                    Provenance provenance);
  Span* take_uncached(Zone zone, BlockShape shape, std::size_t bytes, const StreamTimeline& stream,
                      const AllocationOptions& options, Provenance provenance);
  void reclaim_at_trough();
  void lock_and_recount_peaks(StreamCache& asker);
  BlockStatus free_small(StreamCache& cache, void* address, TimelineId only) noexcept;
  BlockStatus free_large(std::size_t offset, TimelineId only) noexcept;
  BlockStatus free_any(void* address, TimelineId only) noexcept;
  BlockStatus free_uncached(Location location, const void* address, TimelineId only);

  void* allocate_slowly(std::size_t bytes, const StreamTimeline& stream, const AllocationOptions& options,
                        OnShortage on_shortage, std::size_t host_room);
  void* refuse(const AllocationInfo& info, Shortage shortage, OnShortage on_shortage);
  std::size_t requested_outside_caches() const {
    return state_.counters(Zone::small).requested + state_.counters(Zone::large).requested;
  }
  std::size_t occupied_outside_caches() const {
    return state_.counters(Zone::small).occupied() + state_.counters(Zone::large).occupied() + outside_.occupied();
  }
  /// Waits until all freed memory is clean. False if a capture prevents that.
  bool await_idle(Lock& lock);
  std::size_t credit_for(std::size_t trimmed);

  // In pool_figures.cpp. Each needs the pool's lock.
  void recount_peaks(StreamCache* asker);
  void share_limit();
  PoolFigures block_figures(BlockCounters in_caches) const;
  PoolSpan describe_span(Zone zone, const Span& span) const;

  /// The timeline that may reuse a block as soon as it is freed, or null.
  const StreamTimeline* reusing_timeline(const Span& block) const {
    const StreamTimeline& timeline = state_.timelines().following(block.info.stream).active();
    // They differ if a capture has begun or ended since the allocation, or if the block was borrowed.
    if (timeline.id() != block.sync_point.timeline || !policy_.stream_ordered()) return nullptr;
    if (timeline.is_stream()) [[likely]] {
      return &timeline;
    }
    return timeline.kind() == StreamTimeline::Kind::graph && timeline.sync_point() == block.sync_point ? &timeline
                                                                                                       : nullptr;
  }
  bool returns_to_graph(const Span& block) const;
  void defer_free(Span& span, Zone zone, StreamCache* cache);
  void keep_pending(PendingBlock pending);
  void enforce_max_cached() noexcept;
  PoolStats stats_of(const PoolTotals& totals) const;

  // Each of these is called under the lock of the block's heap, which is what puts events in order.
  void* hand_out(std::byte* address, const Span& span) const {
    if (annotations_ != nullptr) annotations_->show(address, span.info.requested, span.size);
    return note_allocation(address, span);
  }
  /// As hand_out, for a block on pages, which never has sanitizer annotations.
  void* note_allocation(std::byte* address, const Span& span) const {
    if (events::wanted()) [[unlikely]] {
      report_allocation(address, span);
    }
    return address;
  }
  void note_free(const void* address, bool pending) const noexcept {
    if (events::wanted()) [[unlikely]] {
      reporter_.freed(address, pending);
    }
  }

  // In pool_events.cpp.
  events::Origin origin_of(const AllocationInfo& info) const;
  events::Block block_of(const void* address, const Span& span) const;
  void report_allocation(const void* address, const Span& span) const noexcept;
  void find_withheld();
  void note_move(events::Move::Kind kind, const AllocationInfo& owner, const AllocationInfo* cause, std::size_t bytes,
                 std::chrono::nanoseconds stalled);
  events::HeapSnapshot snapshot();

  Policy policy_;  // only the limit and what is promised change, under the lock
  const std::size_t small_size_;
  const std::unique_ptr<SanitizerAnnotations> annotations_;  // only in debug mode

  mutable SpinLock lock_;
  PoolState state_;
  const std::span<std::byte> large_zone_;  // the store's, at hand; empty unless it is on pages
  RequestedPeak peak_;
  OccupiedPeak occupied_peak_;  // with the memory outside
  OutsideMemory outside_;
  std::array<BlockPeaks, 3> block_peaks_;  // of all blocks, the small and the large
  std::size_t peak_reserved_ = 0;
  std::size_t joint_peak_reserved_ = 0;
  std::size_t limit_ = policy_.limit;  // the user's, for the pool and the memory outside together
  bool was_squeezed_ = false;          // whether the limit has ever fallen below what was reserved
  std::uint64_t ooms_ = 0;
  ResidencyStats moves_;  // without what the store and the policy know
  struct {
    std::size_t bytes = 0;
    std::uint64_t allocated = 0;    // of large blocks, by then
    std::size_t most_reserved = 0;  // before any trim
  } last_trim_;
  Trough trough_;
  TimelineId first_to_miss_ = no_timeline;
  bool contested_ = false;                                           // see SlowPath::Request
  std::unordered_map<const Span*, std::vector<SyncPoint>> sharers_;  // the further timelines that use each shared block
  std::vector<events::Mapping> withheld_;                            // what graphs hold, as last reported
  const events::HeapReporter reporter_;                              // last, as it reads the rest
};

}  // namespace tidemark::detail
