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

/// One side of a workspace: a slab that is handed out from its start, and side blocks for what does not fit.
/// While the pool has room, no stream waits for another stream to be done with the slab.
///
/// All but `take` and `stats` need the mover's lock. Only `allocate_for` and `stats` may be called from outside the
/// thread that is in the workspace. No request is for 0 bytes.
class Arena {
 public:
  Arena(Core& core, Side side, Label name, const WorkspacePolicy& policy, std::source_location where);

  /// Allocates the slab, if it is due and has a size.
  void reserve(const StreamTimeline& timeline);

  /// The warm path, or null.
  void* take(const RawUser& scope, std::size_t bytes, std::size_t alignment, bool alone) {
    return window_.take(scope, bytes, alignment, alone);
  }
  /// When that fails. It lets go of the lock while the host waits.
  void* allocate(const std::shared_ptr<RawUser>& scope, std::size_t bytes, std::size_t alignment,
                 std::unique_lock<std::mutex>& lock);
  ArenaSource::Region allocate_for(std::shared_ptr<BufferUser> buffer, std::size_t bytes,
                                   const StreamTimeline& timeline, const StreamTimeline* user);

  /// Gives the warm path to a scope, as far as that needs no wait on the host.
  void open_window(const std::shared_ptr<RawUser>& scope);
  /// Enters what the warm path has handed out in the slab's books.
  void close_window();

  /// The window is shut. It makes no allocation and does not wait.
  void end_cycle();
  /// Expires every occupant, and gives all memory back.
  void release();

  WorkspaceStats::Side stats() const;

 private:
  /// Vacant bytes for a request.
  struct Placement {
    Slab& slab;
    Extent extent;
  };
  struct OverflowBlock {
    std::unique_ptr<Slab> slab;
    std::uint64_t created_at;  ///< by `total_allocated`
  };

  /// New memory comes in the order of `timeline`. `user` is the stream that would wait for the bytes' earlier uses, if
  /// any.
  Placement find(std::size_t bytes, std::size_t alignment, const StreamTimeline& timeline, const StreamTimeline* user);
  /// Other memory for a request whose place in the slab is still in use by another stream, if the pool has room.
  std::optional<Placement> find_elsewhere(std::size_t bytes, const StreamTimeline& timeline);
  Placement add_overflow_block(std::unique_ptr<Slab> block);
  std::optional<Extent> find_in_slab(std::size_t bytes, std::size_t alignment);
  [[noreturn]] void throw_oom(std::size_t bytes, const StreamTimeline& timeline) const;
  std::byte* assign(const Placement& placement, std::size_t alignment, std::shared_ptr<ArenaUser> arena_user);

  std::size_t used() const { return window_.bytes_taken.get() + allocated_.get(); }
  /// All the bytes ever handed out.
  std::uint64_t total_allocated() const { return past_cycles_ + used(); }

  BumpWindow window_;
  std::shared_ptr<RawUser> window_holder_;  // null while it is shut

  Core& core_;
  const Side side_;
  const Label name_;
  const std::source_location where_;  // the workspace was made there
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
