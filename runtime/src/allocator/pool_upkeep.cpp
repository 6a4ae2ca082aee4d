// The calls on a pool as a whole: giving memory back, and saying where it is.

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/saturating.hpp"

#include "allocator/locked_pool.hpp"
#include "allocator/page_store.hpp"
#include "allocator/pool.hpp"
#include "allocator/pool_totals.hpp"

namespace tidemark::detail {

bool Pool::await_idle(Lock& lock) {
  const Timelines& timelines = state_.timelines();
  // A pending block waits for each of its timelines in turn, and only the next is known. Every timeline is waited for
  // once.
  std::vector<bool> awaited(Timelines::id_bound);
  for (bool waited = true; waited && !timelines.capturing();) {
    state_.reclaim_all();
    waited = false;
    for (const SyncPoint sync_point : state_.outstanding()) {
      if (awaited[sync_point.timeline]) continue;
      awaited[sync_point.timeline] = waited = true;
      if (const std::optional<Fences> fences = timelines[sync_point.timeline].fences_for(sync_point.epoch))
        timelines.await(*fences, lock);
    }
  }
  return !timelines.capturing();
}

std::size_t Pool::trim() {
  Lock lock{lock_};
  if (!await_idle(lock)) return 0;
  const std::size_t before = state_.store().resident();
  PageStore* const pages = state_.store().as_page_store();
  const std::size_t end = pages != nullptr ? pages->large_zone_end() : 0;
  state_.store().shrink(before);
  const std::size_t trimmed = before - state_.store().resident();
  if (pages != nullptr && trimmed != 0) pages->expect_regrowth(credit_for(trimmed), end);
  return trimmed;
}

/// A loop that trims in every turn would spend most of its time on making and destroying small pages. Memory that a
/// loop has used and given back whole is unlikely to strand any, so it may come back in large pages. That risks no more
/// than half of the room that the program has never needed.
std::size_t Pool::credit_for(std::size_t trimmed) {
  const std::uint64_t allocated = state_.counters(Zone::large).total_occupied;
  const bool was_reused = allocated - last_trim_.allocated >= 4 * trimmed;
  const bool recurs = trimmed <= 2 * last_trim_.bytes;
  last_trim_ = {trimmed, allocated, std::max(last_trim_.most_reserved, state_.store().reserved() + trimmed)};
  const std::size_t room = was_reused || recurs ? state_.device_room(policy_) : 0;
  return std::min(trimmed, sub_sat(room, last_trim_.most_reserved) / 2);
}

bool Pool::trim_for(std::size_t bytes) {
  Lock lock{lock_};
  const auto excess = [&] {
    const std::size_t wanted = state_.store().resident() + bytes;
    return sub_sat(wanted, policy_.backing == Backing::pages ? state_.device_room(policy_) : policy_.limit);
  };
  if (excess() != 0 && await_idle(lock)) state_.store().shrink(excess());
  return excess() == 0;
}

[[gnu::noinline]] void Pool::enforce_max_cached() noexcept {
  const auto excess = [&] {
    const std::size_t cached = count_totals(state_).usage.cached;
    return sub_sat(cached, policy_.max_cached.value_or(cached));
  };
  if (state_.timelines().capturing()) return;
  try {
    state_.collect_pending();
    if (excess() == 0) return;
    state_.reclaim_all();
    state_.store().shrink(excess());
  } catch (const DriverShutDown&) {
    return;
  } catch (const Error& error) {
    diagnose(fmt::format("cannot give cached {} memory back: {}", to_string(policy_.kind), error.what()));
  }
}

void Pool::reset_timeline(const StreamTimeline& timeline) {
  const Lock lock{lock_};
  if (state_.caches().enabled() && state_.caches().of(timeline.id()) != nullptr) {
    state_.collect_pending();
    state_.drain(*state_.caches().of(timeline.id()), 0, true);
  }
  for (const Zone zone : state_.store().zones()) state_.reclaim_completed(zone, timeline.id());
}

void Pool::prepare_for_capture() const {
  const Lock lock{lock_};
  if (!state_.frameworks_keep_memory()) state_.reclaim_from_frameworks();
}

std::optional<PointerLookup> Pool::look_up(const void* address) {
  if (!state_.store().may_hold(address)) return std::nullopt;
  const Lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) return std::nullopt;

  const Block place{.zone = location->zone, .cache = state_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  const Span& span = state_.heap(place).span_at(location->offset);
  if (span.state != Span::State::live) return PointerLookup{policy_.kind};
  return PointerLookup{
      policy_.kind, true, location->offset - span.offset, span.info.requested, span.info.label, span.info.marks.asleep};
}

void Pool::keep_awake(const void* address) {
  LockedPool{*this}.with_block(address,
                               [](AllocationInfo& block, const void* /*start*/) { block.marks.sleepless = true; });
}

PoolStats Pool::stats() const {
  const Lock lock{lock_};
  return stats_of(count_totals(state_));
}

PoolStats Pool::stats_of(const PoolTotals& totals) const {
  const auto& [usage, largest_hole, small, large] = totals;
  const std::string_view kind = to_string(policy_.kind);
  ResidencyStats residency = moves_;
  residency.overflowed = state_.store().holdings().on_host;
  residency.asleep = state_.store().holdings().asleep;
  residency.overflow_limit = policy_.overflow;
  return {
      .kind = policy_.kind,
      .bytes = usage,
      // Another thread may have counted its allocation, and not yet raised the peak.
      .peak_requested = std::max(peak_.bytes(), usage.requested),
      .peak_reserved = std::max(peak_reserved_, usage.reserved),
      .limit = limit_,
      .largest_hole = largest_hole,
      .allocations = small.hits + small.misses + large.hits + large.misses,
      .frees = small.frees + large.frees,
      .remapped_pages = state_.store().remapped_pages(),
      .ooms = ooms_,
      .caches = {{fmt::format("{}_small", kind), small.hits, small.misses},
                 {fmt::format("{}_large", kind), large.hits, large.misses}},
      .residency = residency,
  };
}

void Pool::validate() const {
  const Lock lock{lock_};
  validate_totals(state_);
  invariant(was_squeezed_ || state_.store().resident() <= policy_.limit, "a pool stays within its limit");
}

}  // namespace tidemark::detail
