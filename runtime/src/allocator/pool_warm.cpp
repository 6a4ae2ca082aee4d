// The calls that a warm program makes, which find memory at hand and give it back at once.
//
// Nearly all are for a block on pages, with the default alignment. Each of the two sizes of such a block has a function
// of its own, in which the compiler folds the general code around what is known. Those are compiled into the public
// calls, in api/warm_calls.cpp, so whatever is rare must be marked noinline.

#include <algorithm>
#include <mutex>

#include "allocator/pool.hpp"

namespace tidemark::detail {

inline void* Pool::take_cached(Shape shape, std::size_t bytes, const Lane& stream, const AllocationOptions& options) {
  const Lane& lane = stream.active();
  StreamCache* cache = stock_.caches().of(lane.id());
  if (cache == nullptr) return nullptr;
  std::unique_lock cache_lock{cache->lock};
  Piece* piece = cache->spares.take(shape);
  if (piece == nullptr) return nullptr;
  assign(*piece, lane, bytes, stream, options);
  cache->account.admit(*piece);
  ++cache->account.hits;
  void* address = note_allocation(stock_.caches().address(*piece), *piece);
  if (cache->account.requested > cache->allowance) [[unlikely]] {
    cache_lock.unlock();
    recount_peak(*cache);
  }
  return address;
}

[[gnu::noinline]] void Pool::recount_peak(StreamCache& asker) {
  const Lock lock{lock_};
  peak_.recount(requested_outside_caches(), stock_.caches(), &asker);
}

/// The pool must be locked.
inline Piece* Pool::take_uncached(Zone zone, Shape shape, std::size_t bytes, const Lane& stream,
                                  const AllocationOptions& options) {
  const Lane& lane = stream.active();
  Piece* piece = stock_.store().heap(zone).take(shape, lane.id());
  if (piece == nullptr) return nullptr;
  Account& account = stock_.account(zone);
  assign(*piece, lane, bytes, stream, options);
  account.admit(*piece);
  ++account.hits;
  const std::size_t outside = requested_outside_caches();
  if (peak_.may_have_risen(outside)) [[unlikely]] {
    peak_.recount(outside, stock_.caches(), nullptr);
  }
  return piece;
}

void* Pool::take_small(std::size_t bytes, const Lane& stream, const AllocationOptions& options) {
  return take_cached({round_up(bytes, grain)}, bytes, stream, options);
}

void* Pool::take_large(std::size_t bytes, const Lane& stream, const AllocationOptions& options) {
  const std::scoped_lock lock{lock_};
  const Piece* piece = take_uncached(Zone::large, {round_up(bytes, grain)}, bytes, stream, options);
  return piece != nullptr ? note_allocation(large_zone_.data() + piece->offset, *piece) : nullptr;
}

[[gnu::noinline]] void* Pool::take_any(std::size_t bytes, const Lane& stream, const AllocationOptions& options) {
  const Shape shape = shape_for(bytes, options);
  const Zone zone = zone_for(shape);
  if (zone == Zone::small && stock_.caches().enabled()) return take_cached(shape, bytes, stream, options);
  const std::scoped_lock lock{lock_};
  const Piece* piece = take_uncached(zone, shape, bytes, stream, options);
  return piece != nullptr ? hand_out(stock_.store().address({zone, piece->offset}), *piece) : nullptr;
}

Lookup Pool::free_small(StreamCache& cache, void* address) noexcept {
  std::unique_lock cache_lock{cache.lock};
  Piece* piece = cache.heap.retire(stock_.caches().offset(address));
  if (piece == nullptr) return Lookup::not_live;
  cache.account.dismiss(*piece);

  const Lane* lane = heir(*piece);
  if (lane == nullptr || piece->tenant.shared) [[unlikely]] {
    note_free(address, true);
    cache.account.pending += piece->size;
    cache_lock.unlock();
    const std::scoped_lock lock{lock_};
    park_freed(*piece, Zone::small, &cache);
    if (policy_.max_cached) enforce_max_cached();
    return Lookup::found;
  }

  note_free(address, false);
  if (cache.account.requested == 0) [[unlikely]] {
    // A program that has freed everything starts afresh, and so needs no more pages when it repeats itself.
    cache.spares.release();
  } else if (piece->size <= Spares::largest && lane->is_stream() && !policy_.max_cached) {
    // What a graph holds, and what max_cached bounds, is looked for only among the holes.
    cache.spares.keep(*piece);
    return Lookup::found;
  }
  const Piece& hole = cache.heap.release(*piece, Stamp{});
  // The bound is the pool's business, and worth its lock only if there is a page to be had.
  if (policy_.max_cached && hole.size >= stock_.page_size() &&
      cache.heap.free_bytes(no_lane) > std::min(*policy_.max_cached, Stock::cache_floor_pages * stock_.page_size()))
      [[unlikely]] {
    cache_lock.unlock();
    const std::scoped_lock lock{lock_};
    enforce_max_cached();
  }
  return Lookup::found;
}

/// The pool must be locked.
inline Lookup Pool::free_uncached(Location location, const void* address) {
  Piece* piece = stock_.store().heap(location.zone).retire(location.offset);
  if (piece == nullptr) return Lookup::not_live;

  Account& account = stock_.account(location.zone);
  account.dismiss(*piece);
  if (const Lane* lane = heir(*piece); lane != nullptr && !piece->tenant.shared) [[likely]] {
    note_free(address, false);
    stock_.release(location.zone, *piece, lane->stamp(), Stock::merge_for(*lane));
  } else {
    note_free(address, true);
    account.pending += piece->size;
    park_freed(*piece, location.zone, nullptr);
  }
  if (policy_.max_cached) enforce_max_cached();
  return Lookup::found;
}

Lookup Pool::free_large(std::size_t offset) noexcept {
  const std::scoped_lock lock{lock_};
  return free_uncached({Zone::large, offset}, large_zone_.data() + offset);
}

[[gnu::noinline]] Lookup Pool::free_any(void* address) noexcept {
  if (!stock_.store().may_hold(address)) return Lookup::foreign;
  const std::scoped_lock lock{lock_};
  const std::optional<Location> location = stock_.store().locate(address);
  if (!location) return Lookup::foreign;
  // With stream caches, what is live in the small zone is their pages.
  if (location->zone == Zone::small && stock_.caches().enabled()) return Lookup::not_live;
  return free_uncached(*location, address);
}

}  // namespace tidemark::detail
