#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "allocator/account.hpp"
#include "allocator/store.hpp"
#include "allocator/stream_caches.hpp"
#include "ordering/lanes.hpp"

namespace tidemark::detail {

/// A block and where it lives: in a stream cache if it has one, and otherwise in a zone's heap.
struct Block {
  Piece* piece = nullptr;
  Zone zone = Zone::small;
  StreamCache* cache = nullptr;

  /// Locks the block's cache, if it has one.
  [[nodiscard]] std::unique_lock<SpinLock> lock_cache() const {
    return cache != nullptr ? std::unique_lock{cache->lock} : std::unique_lock<SpinLock>{};
  }
};

/// A freed block that its own stream cannot simply reuse.
struct PendingBlock {
  Block block;
  Stamp home;                ///< what it is freed with once the waits are over
  std::vector<Stamp> waits;  ///< one for each other lane, the lowest id last
};

/// All of a pool's memory, and the ways in which freed memory comes back into general use: pending blocks become free,
/// stream caches return pages, and free pieces become clean. The pool's lock guards it.
class Stock {
 public:
  /// What a stream's cache keeps when others need pages, short of real pressure.
  static constexpr std::size_t cache_floor_pages = 2;

  Stock(Lanes& lanes, std::unique_ptr<Store> store, bool with_caches);

  Lanes& lanes() const { return lanes_; }
  Store& store() const { return *store_; }
  StreamCaches& caches() { return caches_; }
  const StreamCaches& caches() const { return caches_; }
  std::size_t page_size() const { return page_; }

  Heap& heap(const Block& block) const { return block.cache != nullptr ? block.cache->heap : store_->heap(block.zone); }
  Account& account(const Block& block) { return block.cache != nullptr ? block.cache->account : account(block.zone); }
  Account& account(Zone zone) { return accounts_[zone == Zone::small ? 0 : 1]; }
  const Account& account(Zone zone) const { return accounts_[zone == Zone::small ? 0 : 1]; }

  /// A graph must not hold on to clean memory that it never used.
  static Heap::Merge merge_for(const Lane& lane) {
    return lane.kind() == Lane::Kind::graph ? Heap::Merge::leave_clean : Heap::Merge::absorb_clean;
  }
  /// Frees a pending piece in a zone.
  void release(Zone zone, Piece& piece, Stamp stamp, Heap::Merge merge) const {
    if (zone == Zone::stitched) return release_stitched(piece, stamp, merge);
    store_->heap(zone).release(piece, stamp, merge);
  }

  /// Keeps a block pending until its waits are over. Its account must count it as pending.
  void park(PendingBlock pending);
  /// The same, but only once more recent ones have filled the quarantine, or memory is short. Until then a use after
  /// free cannot pass for a use of the next block at that address.
  void quarantine(PendingBlock pending);
  /// Frees the pending blocks whose waits are over. It polls, and does not block.
  void collect_pending();
  /// Makes `lane` wait on the device for its own oldest pending block in `zone`, and frees that. False if it has none.
  bool adopt_pending(Lane& lane, Zone zone);

  /// Returns a cache's empty pages to the small zone, until `keep` bytes are free in it. They are `clean` if no work on
  /// them can be unfinished.
  void drain(StreamCache& cache, std::size_t keep, bool clean);
  /// The same for every cache that no graph holds. Only open streams keep anything.
  void drain_caches(std::size_t keep);
  /// Polls a lane, and makes clean the free pieces that it is done with. It leaves a framework's alone.
  void settle(LaneId lane) const;
  /// The frameworks' lanes that have free pieces.
  std::vector<LaneId> framework_lanes() const;
  /// Polls for them all, and settles them. That takes an event for the whole context, which would break a capture that
  /// the allocator cannot see, so it is kept for when there is much to gain.
  void settle_frameworks() const;
  /// Whether frameworks' streams keep their free memory, short of an OOM or a trim, as in their own pools. They do
  /// while any graph lives: programs drop a tensor that a graph still uses, and get away with it there.
  bool frameworks_keep_memory() const { return lanes_.any_graph() && !framework_lanes().empty(); }
  /// Everything that can be done without waiting.
  void reclaim_all();
  /// For each lane that can be waited for, the point that all its pending and free memory comes back at; the lane with
  /// the most memory first.
  std::vector<Stamp> outstanding() const;
  /// The point at which the first of `lane`'s pending blocks comes back, if it has any.
  std::optional<Stamp> oldest_pending(LaneId lane) const;

 private:
  struct Queue {
    std::deque<PendingBlock> blocks;
    std::size_t bytes = 0;

    void push(PendingBlock pending);
    PendingBlock pop();
  };

  void release(Zone zone, Piece& piece, Stamp stamp) const {
    release(zone, piece, stamp, stamp.lane != no_lane ? merge_for(lanes_[stamp.lane]) : Heap::Merge::absorb_clean);
  }
  void settle(LaneId lane, std::uint64_t completed) const;
  void release_stitched(Piece& block, Stamp stamp, Heap::Merge merge) const;

  Lanes& lanes_;
  std::unique_ptr<Store> store_;
  std::size_t page_;
  StreamCaches caches_;
  std::array<Account, 2> accounts_;  // of small blocks, and of all others
  std::map<LaneId, Queue> pending_;  // by the lane of each block's last wait, oldest first
  Queue quarantined_;
};

}  // namespace tidemark::detail
