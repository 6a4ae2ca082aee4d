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

/// One block from a pool, and for each stretch of it, who has it or what work may still use it.
///
/// Everything here needs the mover's lock, destruction included.
class Slab {
 public:
  /// Spills buffers if it must. It is aligned for any request to a workspace.
  Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label,
       std::source_location where);
  /// The same, but null if that would take a spill or there is no room.
  static std::unique_ptr<Slab> if_room(Core& core, Side side, std::size_t size, const StreamTimeline& timeline,
                                       Label label, std::source_location where);
  Slab(const Slab&) = delete;
  Slab& operator=(const Slab&) = delete;
  /// The block returns to its pool when its work is done. If an access is open, it stays until the runtime goes.
  ~Slab();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

  bool has_open_access(Extent extent) const;
  /// Expires the occupants. Returns whether the bytes are now vacant, which an open access prevents.
  bool vacate(Extent extent, ExpiryReason reason);
  /// The same for the whole slab, which becomes one stretch.
  bool clear(ExpiryReason reason);
  /// The work that may still use vacant bytes.
  std::vector<SyncPoint> uses(Extent extent) const;
  /// The occupant takes over the bytes' uses, either by following them or by keeping them as its own.
  void occupy(Extent extent, std::shared_ptr<ArenaUser> arena_user);

  /// How far from `begin` a scope may take raw bytes with no further wait and no buffer to expire. On the device, it
  /// first makes the scope's stream follow the uses of a vacant stretch, unless that would hold it up behind another
  /// stream. It throws if the driver fails.
  std::size_t ready_until(std::size_t begin, const RawUser& scope);

 private:
  /// It has either an occupant or uses.
  struct Interval {
    std::shared_ptr<ArenaUser> arena_user;
    std::vector<SyncPoint> uses;
  };
  /// By where they begin. They cover the slab, and an empty one marks its end.
  using Intervals = std::map<std::size_t, Interval>;

  Slab(Core& core, Side side, std::size_t size, const StreamTimeline& timeline, Label label, std::byte* block);

  /// Makes a stretch begin at `offset`, and returns it.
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
