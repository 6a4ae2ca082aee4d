#pragma once

#include <chrono>
#include <cstddef>

#include "allocator/page_store.hpp"
#include "allocator/pool.hpp"

namespace tidemark::detail {

/// Holds a pool's lock, and opens the pool to the code that moves its live memory. It does not lock the stream caches.
class LockedPool {
 public:
  explicit LockedPool(Pool& pool) : pool_{pool}, lock_{pool.lock_} {}

  PoolState& state() const { return pool_.state_; }
  /// The backing must be pages.
  PageStore& pages() const { return *state().store().as_page_store(); }
  const Policy& policy() const { return pool_.policy_; }
  std::size_t device_room() const { return state().device_room(policy()); }
  void promise(std::size_t bytes) const { pool_.policy_.promised = bytes; }
  void count_oom() const { ++pool_.ooms_; }
  std::size_t offloaded() const { return pool_.moves_.offloaded; }
  void set_offloaded(std::size_t total) const {
    pool_.moves_.offloaded = total;
    pool_.reporter_.offloaded(total);
  }

  /// Counts a block's part in a move, and reports it. `cause` may be null.
  void note_move(events::Move::Kind kind, const AllocationInfo& owner, const AllocationInfo* cause, std::size_t bytes,
                 std::chrono::nanoseconds stalled) const {
    pool_.note_move(kind, owner, cause, bytes, stalled);
  }

  /// Counts time that offloading has cost, and reports it.
  void note_stall(const events::Origin& owner, std::chrono::nanoseconds stalled) const {
    pool_.moves_.stalled += stalled;
    if (events::wanted())
      pool_.reporter_.moved({.kind = events::Move::Kind::stall, .owner = owner, .stalled = stalled});
  }

  /// That of the live block that has the address, or an empty one.
  events::Origin owner_of(const void* address) const {
    events::Origin owner{.where = {}, .scope = {}};
    with_block(address, [&](const AllocationInfo& info, const void* /*start*/) { owner = pool_.origin_of(info); });
    return owner;
  }

  /// Calls `change` with the live block that has the address, and where it starts, under its cache's lock. False if
  /// there is none.
  template <class Change>
  bool with_block(const void* address, Change change) const {
    const std::optional<Location> location = state().store().locate(address);
    if (!location) return false;
    const Block place{.zone = location->zone, .cache = state().caches().holding(address)};
    const auto cache_lock = place.lock_cache();
    Span& span = state().heap(place).span_at(location->offset);  // NOLINT(misc-const-correctness): `change` may
    if (span.state == Span::State::live) change(span.info, state().store().address({place.zone, span.offset}));
    return span.state == Span::State::live;
  }

 private:
  Pool& pool_;
  Pool::Lock lock_;
};

}  // namespace tidemark::detail
