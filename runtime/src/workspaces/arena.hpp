#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tidemark/relaxed_counter.hpp"
#include "tidemark/workspace_stats.hpp"

#include "buffers/lender.hpp"
#include "workspaces/bump_window.hpp"
#include "workspaces/sizer.hpp"
#include "workspaces/slab.hpp"

namespace tidemark::detail {

/// One side of a workspace: a slab that is handed out from its start, and side blocks for what does not fit.
/// While the pool has room, no stream waits for another stream to be done with the slab.
///
/// All but `take` and `stats` need the mover's lock. Only `lend` and `stats` may be called from outside the thread that
/// is in the workspace. No request is for 0 bytes.
class Arena {
 public:
  Arena(Core& core, Side side, Label name, const WorkspacePolicy& policy, std::source_location where);

  /// Allocates the slab, if it is due and has a size.
  void reserve(const StreamTimeline& timeline);

  /// The warm path, or null.
  void* take(const RawBytes& scope, std::size_t bytes, std::size_t alignment, bool alone) {
    return window_.take(scope, bytes, alignment, alone);
  }
  /// When that fails. It lets go of the lock while the host waits.
  void* allocate(const std::shared_ptr<RawBytes>& scope, std::size_t bytes, std::size_t alignment,
                 std::unique_lock<std::mutex>& lock);
  Lender::Loan lend(std::shared_ptr<Borrower> borrower, std::size_t bytes, const StreamTimeline& timeline,
                    const StreamTimeline* user);

  /// Gives the warm path to a scope, as far as that needs no wait on the host.
  void open_window(const std::shared_ptr<RawBytes>& scope);
  /// Enters what the warm path has handed out in the slab's books.
  void shut_window();

  /// The window is shut. It makes no allocation and does not wait.
  void end_cycle();
  /// Expires every occupant, and gives all memory back.
  void release();

  WorkspaceStats::Side stats() const;

 private:
  /// Vacant bytes for a request.
  struct Spot {
    Slab& slab;
    Extent extent;
  };
  struct SideBlock {
    std::unique_ptr<Slab> slab;
    std::uint64_t born;  ///< by `mileage`
  };

  /// New memory comes in the order of `timeline`. `user` is the stream that would wait for the bytes' earlier uses, if
  /// any.
  Spot find(std::size_t bytes, std::size_t alignment, const StreamTimeline& timeline, const StreamTimeline* user);
  /// Other memory for a request whose place in the slab is still in use by another stream, if the pool has room.
  std::optional<Spot> find_elsewhere(std::size_t bytes, const StreamTimeline& timeline);
  Spot add_side_block(std::unique_ptr<Slab> block);
  std::optional<Extent> find_in_slab(std::size_t bytes, std::size_t alignment);
  [[noreturn]] void refuse(std::size_t bytes, const StreamTimeline& timeline) const;
  std::byte* give(const Spot& spot, std::size_t alignment, std::shared_ptr<Occupant> occupant);

  std::size_t used() const { return window_.bytes_taken.get() + given_.get(); }
  /// All the bytes ever handed out.
  std::uint64_t mileage() const { return past_cycles_ + used(); }

  BumpWindow window_;
  std::shared_ptr<RawBytes> window_holder_;  // null while it is shut

  Core& core_;
  const Side side_;
  const Label name_;
  const std::source_location where_;  // the workspace was made there
  const bool ring_;
  Sizer sizer_;
  std::unique_ptr<Slab> slab_;
  std::size_t head_ = 0;  // where the next request goes, or where an open window began
  std::vector<SideBlock> side_blocks_;

  std::size_t largest_request_ = 0;  // in this cycle, outside the window
  std::uint64_t past_cycles_ = 0;
  RelaxedCounter<std::uint64_t> given_{};  // in this cycle, outside the window
  RelaxedCounter<std::uint64_t> size_{};
  RelaxedCounter<std::uint64_t> peak_used_{};
  RelaxedCounter<std::uint64_t> overflow_bytes_{};
  RelaxedCounter<std::uint64_t> hits_{};
  RelaxedCounter<std::uint64_t> misses_{};
};

}  // namespace tidemark::detail
