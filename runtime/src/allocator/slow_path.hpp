#pragma once

#include <cstddef>
#include <mutex>
#include <optional>

#include "allocator/oom_report.hpp"
#include "allocator/policy.hpp"
#include "allocator/pool_state.hpp"

namespace tidemark::detail {

/// Handles a cache miss: a request that the stream's own free memory cannot meet. It tries these steps in order. Each
/// costs more than the one before, and nothing waits until step 6. span.hpp defines *clean* and *timeline*, and
/// backing_store.hpp *idle* and *zone*.
///
///  1. Take memory that other streams are done with, or reuse holes that were stitched before (see Stitcher). Framework
///     streams are asked last, and only after step 2 if the request is under 32 MiB or under 1/128 of the peak.
///  2. While reserved memory stays near the peak of requested bytes: stitch holes if that saves much growth, or else
///     map new pages. For a block over 4 GiB, new pages come first.
///  3. Map new pages, up to the limit. If several streams allocate and the pool is far above its peak, step 5 comes
///     first.
///  4. Stitch holes for a smaller saving.
///  5. Unmap idle pages, from holes and from the stream caches, and map them under the request.
///  6. Make the stream wait on the device for memory that is still in use.
///  7. Make the host wait for a stream, and start again.
///  8. Repeat step 5 with a full search. Then, for a small block, borrow room in another stream's cache.
///
/// Steps 6 to 8 are skipped if the request and the live blocks alone exceed the limit.
///
/// If all of that fails, the ResidencyManager spills buffers, overflows and tries again, and then throws OutOfMemory.
class SlowPath {
 public:
  struct Request {
    const StreamTimeline& stream;
    StreamTimeline& timeline;  ///< the stream's, or its graph's
    Zone zone;
    BlockShape shape;
    std::size_t peak;  ///< the pool's peak of requested bytes, this request included
    bool contested;    ///< whether more than one stream has ever missed on a large block
  };

  /// `lock` holds the pool's lock.
  SlowPath(PoolState& state, const Policy& policy, std::unique_lock<SpinLock>& lock, const Request& request);

  /// Returns a live block for the caller to count, or one with a null span if there is no room. The pool's lock is
  /// released while the host waits, except in step 8 and after many waits in step 7.
  Block resolve();
  /// The same for a request that has failed, but it never waits, and up to `host_room` of the block may be host pages.
  Block resolve_on_host(std::size_t host_room);

  /// Whether memory had to be fetched from the driver or moved, which is what the metrics call a miss.
  bool grew() const { return grew_; }
  /// How many bytes of host pages the block has been given.
  std::size_t on_host() const { return on_host_; }
  Shortage shortage() const;

 private:
  // Each of these returns whether it has found the block.
  bool take_without_waiting();  // steps 1 to 5
  bool take_finished();         // step 1
  bool take_from_frameworks();
  bool take_ready();
  bool take_own_window();
  bool take_window(const SearchScope& scope);
  bool take_window_in(Zone zone, const SearchScope& scope);
  bool take_stitched(TimelineId timeline);
  bool grow_near_peak();  // step 2
  bool compact();         // step 3
  bool grow_within(std::size_t ceiling);
  bool grow(const Growth& growth, std::size_t recycle);
  bool stitch(TimelineId timeline, std::size_t ceiling, std::size_t least_saving);  // steps 2 and 4
  bool recycle_idle(std::size_t ceiling, bool last_chance);                         // step 5
  bool take_after_waiting();                                                        // step 6
  bool stitch_after_waiting();
  bool borrow();  // step 8
  bool borrow_from(StreamCache& lender);
  bool grow_on_host(std::size_t host_room);

  /// Step 7. False if there is nothing left to wait for.
  bool wait_on_host();
  bool found(Span& span, Zone zone);
  std::optional<Growth> plan(Effort effort);
  TimelineId stitchable() const;
  TimelineId inherited() const;
  bool hopeless() const;
  std::size_t room_below(std::size_t ceiling) const;

  PoolState& state_;
  const Policy& policy_;
  std::unique_lock<SpinLock>& lock_;
  Request request_;
  std::size_t limit_;   // the most that may be resident
  StreamCache* cache_;  // if the block goes in one, the search is for a page to add to it
  Stitcher* stitcher_;  // null if the block cannot be stitched
  BlockShape shape_;

  Block block_;
  std::size_t on_host_ = 0;
  bool grew_ = false;
  bool refused_ = false;  // by the driver
  bool out_of_addresses_ = false;
  unsigned host_waits_ = 0;
};

}  // namespace tidemark::detail
