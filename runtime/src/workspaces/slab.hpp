#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "buffers/core.hpp"
#include "workspaces/arena_user.hpp"

namespace tidemark::detail {

inline MemoryKind slab_kind(Side side) { return side == Side::device ? MemoryKind::device : MemoryKind::pinned; }

/// Offsets in a slab, from `begin` up to `end`.
struct Extent {
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// One block from a pool, divided into intervals. Each interval either belongs to an ArenaUser, or is vacant and lists
/// the work that may still use it.
///
/// Every call needs the residency lock, and so does the destructor.
class Slab {
 public:
  /// Allocates the block, spilling buffers if necessary. The block is aligned for any request to a workspace.
  Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label,
       std::source_location where);
  /// As the constructor, but returns null instead of spilling or running out of memory.
  static std::unique_ptr<Slab> if_room(Core& core, Side side, std::size_t size, const StreamTimeline& timeline,
                                       Label label, std::source_location where);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  /// Returns the block to its pool, for reuse once its work is done. If an access is still open, the block stays
  /// allocated until the runtime is destroyed.
  ~Slab();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  bool has_open_access(Extent extent) const;
  /// Expires the users of `extent`. Returns whether the bytes are now vacant, which an open access prevents.
  bool vacate(Extent extent, ExpiryReason reason);
  /// Vacates the whole slab, and merges it into one interval.
  bool clear(ExpiryReason reason);
  /// The work that may still use vacant bytes.
  std::vector<SyncPoint> uses(Extent extent) const;
  /// Gives vacant bytes to a user. The user becomes responsible for their earlier uses, and must either wait for those
  /// or keep them as its own.
  void occupy(Extent extent, std::shared_ptr<ArenaUser> arena_user);

  /// The offset up to which `scope` may take raw bytes from `begin`, with no further wait and no buffer to expire. On
  /// the device, this first makes the scope's stream wait for the uses of a vacant interval, unless that would block
  /// the stream behind another. Throws if the driver fails.
  std::size_t ready_until(std::size_t begin, const RawUser& scope);

 private:
  /// An interval has either a user or a list of uses.
  struct Interval {
    std::shared_ptr<ArenaUser> arena_user;
    std::vector<SyncPoint> uses;
  };
  /// Keyed by starting offset. The intervals cover the slab, and an empty one marks its end.
  using Intervals = std::map<std::size_t, Interval>;

  Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label, std::byte* block);

  /// Splits an interval so that one begins at `offset`, and returns that one.
  Intervals::iterator split(std::size_t offset);
  template <class Visit>
  void for_each(Extent extent, Visit visit) const;

  Core& core_;
  Side side_;
  Label label_;
  std::size_t size_;
  Intervals intervals_;
  std::byte* data_;
};

}  // namespace tidemark::detail
