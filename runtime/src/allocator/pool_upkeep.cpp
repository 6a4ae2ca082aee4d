// The calls on a pool as a whole: giving memory back, and saying where it is.

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"

#include "allocator/census.hpp"
#include "allocator/pool.hpp"

namespace tidemark::detail {

std::size_t Pool::trim() {
  Lock lock{lock_};
  const Lanes& lanes = stock_.lanes();
  // A pending block waits for each of its lanes in turn, and only the next is known. Every lane is waited for once.
  std::vector<bool> awaited(Lanes::id_bound);
  for (bool waited = true; waited && !lanes.capturing();) {
    stock_.reclaim_all();
    waited = false;
    for (const Stamp stamp : stock_.outstanding()) {
      if (awaited[stamp.lane]) continue;
      awaited[stamp.lane] = waited = true;
      if (const std::optional<Fences> fences = lanes[stamp.lane].fences_for(stamp.epoch)) lanes.await(*fences, lock);
    }
  }
  if (lanes.capturing()) return 0;

  const std::size_t before = stock_.store().reserved();
  stock_.store().shrink(before);
  return before - stock_.store().reserved();
}

[[gnu::noinline]] void Pool::enforce_max_cached() noexcept {
  const auto excess = [&] {
    const std::size_t cached = take_census(stock_).ledger.cached;
    return cached - std::min(cached, policy_.max_cached.value_or(cached));
  };
  if (stock_.lanes().capturing()) return;
  try {
    stock_.collect_pending();
    if (excess() == 0) return;
    stock_.reclaim_all();
    stock_.store().shrink(excess());
  } catch (const DriverShutDown&) {
    return;
  } catch (const Error& error) {
    diagnose(fmt::format("cannot give cached {} memory back: {}", to_string(policy_.kind), error.what()));
  }
}

void Pool::disinherit(const Lane& lane) {
  const Lock lock{lock_};
  if (stock_.caches().enabled() && stock_.caches().of(lane.id()) != nullptr) {
    stock_.collect_pending();
    stock_.drain(*stock_.caches().of(lane.id()), 0, true);
  }
  stock_.settle(lane.id());
}

void Pool::prepare_for_capture() const {
  const Lock lock{lock_};
  if (!stock_.frameworks_keep_memory()) stock_.settle_frameworks();
}

std::optional<Sighting> Pool::sight(const void* address) {
  if (!stock_.store().may_hold(address)) return std::nullopt;
  const Lock lock{lock_};
  const std::optional<Location> location = stock_.store().locate(address);
  if (!location) return std::nullopt;

  const Block place{.zone = location->zone, .cache = stock_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  const Piece& piece = stock_.heap(place).piece_at(location->offset);
  if (piece.state != Piece::State::live) return Sighting{policy_.kind};
  return Sighting{policy_.kind, true, location->offset - piece.offset, piece.tenant.requested, piece.tenant.label};
}

PoolStats Pool::stats() const {
  const Lock lock{lock_};
  return stats_of(take_census(stock_));
}

PoolStats Pool::stats_of(const Census& census) const {
  const auto& [ledger, largest_hole, small, large] = census;
  const std::string_view kind = to_string(policy_.kind);
  return {
      .kind = policy_.kind,
      .bytes = ledger,
      // An allocation that is on its way to a recount is in the ledger already.
      .peak_requested = std::max(peak_.bytes(), ledger.requested),
      .peak_reserved = std::max(peak_reserved_, ledger.reserved),
      .limit = policy_.limit,
      .largest_hole = largest_hole,
      .allocations = small.hits + small.misses + large.hits + large.misses,
      .frees = small.frees + large.frees,
      .remapped_pages = stock_.store().remapped_pages(),
      .ooms = ooms_,
      .caches = {{fmt::format("{}_small", kind), small.hits, small.misses},
                 {fmt::format("{}_large", kind), large.hits, large.misses}},
  };
}

void Pool::reset_peaks() {
  const Lock lock{lock_};
  peak_.reset(requested_outside_caches(), stock_.caches());
  peak_reserved_ = stock_.store().reserved();
}

void Pool::validate() const {
  const Lock lock{lock_};
  audit(stock_);
  invariant(stock_.store().reserved() <= policy_.limit, "a pool stays within its limit");
}

}  // namespace tidemark::detail
