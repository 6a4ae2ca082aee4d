#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tidemark/relaxed_counter.hpp"
#include "tidemark/workspace_stats.hpp"

#include "buffers/arena_source.hpp"
#include "workspaces/arena_sizer.hpp"
#include "workspaces/bump_window.hpp"
#include "workspaces/slab.hpp"

namespace tidemark::detail {

/// The bump allocator for one side of a workspace. It hands out one slab from the start, and allocates an *overflow
/// block* (a "side block" in the metrics) for a request that does not fit. While the pool has room, a stream takes
/// fresh memory instead of waiting for another stream to finish with the slab.
///
/// Every call but `take` and `stats` needs the residency lock. Only `allocate_for` and `stats` may be called by a
/// thread other than the one in the workspace. No request is for 0 bytes.
class Arena {
 public:
  Arena(Core& core, Side side, Label name, const WorkspacePolicy& policy, std::source_location where);

  /// Allocates the slab, unless there is one already or its size is 0.
  void reserve(const StreamTimeline& timeline);

  /// The lock-free fast path. Null if the request needs `allocate`.
  void* take(const RawUser& scope, std::size_t bytes, std::size_t alignment, bool alone) {
    return window_.take(scope, bytes, alignment, alone);
  }
  /// The slow path. It releases `lock` while the host waits for earlier uses of the memory.
  void* allocate(const std::shared_ptr<RawUser>& scope, std::size_t bytes, std::size_t alignment,
                 std::unique_lock<std::mutex>& lock);
  ArenaSource::Region allocate_for(std::shared_ptr<BufferUser> buffer, std::size_t bytes,
                                   const StreamTimeline& timeline, const StreamTimeline* user);

  /// Opens the fast path to `scope`, over as many bytes as need no wait on the host.
  void open_window(const std::shared_ptr<RawUser>& scope);
  /// Closes the fast path, and records in the slab what it has handed out.
  void close_window();

  /// Ends a cycle. The window must be closed. It neither allocates nor waits.
  void end_cycle();
  /// Expires every user, and returns all memory to the pool.
  void release();

  WorkspaceStats::Side stats() const;

 private:
  /// The free bytes chosen for a request.
  struct Placement {
    Slab& slab;
    Extent extent;
  };
  struct OverflowBlock {
    std::unique_ptr<Slab> slab;
    std::uint64_t created_at;  ///< the value of `total_allocated` then
  };

  /// Chooses the bytes for a request. New memory is allocated in the order of `timeline`. `user` is the stream that
  /// would have to wait for the bytes' earlier uses, or null.
  Placement find(std::size_t bytes, std::size_t alignment, const StreamTimeline& timeline, const StreamTimeline* user);
  /// Finds other memory for a request whose place in the slab is still in use by another stream. Nothing if the pool
  /// has no room, or the policy forbids it.
  std::optional<Placement> find_elsewhere(std::size_t bytes, const StreamTimeline& timeline);
  Placement add_overflow_block(std::unique_ptr<Slab> block);
  std::optional<Extent> find_in_slab(std::size_t bytes, std::size_t alignment);
  [[noreturn]] void throw_oom(std::size_t bytes, const StreamTimeline& timeline) const;
  std::byte* assign(const Placement& placement, std::size_t alignment, std::shared_ptr<ArenaUser> arena_user);

  std::size_t used() const { return window_.bytes_taken.get() + allocated_.get(); }
  /// All the bytes ever handed out.
  std::uint64_t total_allocated() const { return past_cycles_ + used(); }

  BumpWindow window_;
  std::shared_ptr<RawUser> window_holder_;  // null while the window is closed

  Core& core_;
  const Side side_;
  const Label name_;
  const std::source_location where_;  // where the workspace was created
  const bool ring_;
  ArenaSizer sizer_;
  std::unique_ptr<Slab> slab_;
  std::size_t head_ = 0;  // where the next request goes, or where an open window began
  std::vector<OverflowBlock> overflow_blocks_;

  std::size_t largest_request_ = 0;  // in this cycle, outside the window
  std::uint64_t past_cycles_ = 0;
  RelaxedCounter<std::uint64_t> allocated_{};  // in this cycle, outside the window
  RelaxedCounter<std::uint64_t> size_{};
  RelaxedCounter<std::uint64_t> peak_used_{};
  RelaxedCounter<std::uint64_t> overflow_bytes_{};
  RelaxedCounter<std::uint64_t> hits_{};
  RelaxedCounter<std::uint64_t> misses_{};
};

}  // namespace tidemark::detail
