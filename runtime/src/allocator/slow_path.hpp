#pragma once

#include <cstddef>
#include <mutex>
#include <optional>

#include "allocator/oom_report.hpp"
#include "allocator/policy.hpp"
#include "allocator/pool_state.hpp"

namespace tidemark::detail {

/// One request that the stream's own free memory cannot meet, and its search for more. Each step costs more than the
/// one before, and nothing waits until step 6:
///
///  1. memory that other streams are done with, or holes that were stitched together before. For a small request,
///     frameworks' streams are asked only after step 2;
///  2. holes stitched anew if that spares much growth, or else new memory, while the pool stays near its peak use;
///  3. new memory, up to the limit, though several streams try step 5 first once far above the peak;
///  4. holes stitched anew, however little that spares;
///  5. idle pages, from the stream caches too, moved under the request;
///  6. memory that is still in use, after the stream has been made to wait on the device;
///  7. all of that again after the host has waited for a stream;
///  8. for a small block, room in another stream's cache.
class SlowPath {
 public:
  struct Request {
    const StreamTimeline& stream;
    StreamTimeline& timeline;  ///< the stream's, or its graph's
    Zone zone;
    BlockShape shape;
    std::size_t peak;  ///< the pool's peak of requested bytes, this request included
    bool contested;    ///< whether more than one stream has had to look for large blocks
    bool alone;        ///< whether no other has since this one last did
  };

  /// `lock` holds the pool's lock.
  SlowPath(PoolState& state, const Policy& policy, std::unique_lock<SpinLock>& lock, const Request& request);

  /// A live block that no account has admitted yet, or one with no span if there is no room. The lock is let go while
  /// the host waits.
  Block resolve();

  /// Whether memory had to be fetched from the driver or moved, which is what the metrics call a miss.
  bool grew() const { return grew_; }
  Shortage shortage() const;

 private:
  bool take_without_waiting();
  bool take_ready();
  bool take_window(const SearchScope& scope);
  bool take_window_in(Zone zone, const SearchScope& scope);
  bool take_own_window();
  bool take_stitched(TimelineId timeline);
  bool take_finished();
  bool take_from_frameworks();
  bool stitch(TimelineId timeline, std::size_t ceiling, std::size_t least_saving);
  bool take_after_waiting();
  bool stitch_after_waiting();
  bool grow_near_peak();
  bool grow_within(std::size_t ceiling);
  bool grow(const Growth& growth, std::size_t recycle);
  bool compact();
  bool recycle_idle(std::size_t ceiling, bool last_chance);
  bool wait_on_host();
  bool borrow();
  bool borrow_from(StreamCache& lender);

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
  StreamCache* cache_;  // if the block goes in one, the search is for a page to add to it
  Stitcher* stitcher_;  // null if the block cannot be stitched
  BlockShape shape_;

  Block block_;
  bool grew_ = false;
  bool refused_ = false;  // by the driver
  bool out_of_addresses_ = false;
  unsigned host_waits_ = 0;
};

}  // namespace tidemark::detail
