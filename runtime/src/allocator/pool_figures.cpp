// A pool beside a framework's own memory: the limit and the peaks that they share, and the figures that it asks for.

#include <algorithm>

#include "allocator/pool.hpp"
#include "allocator/pool_totals.hpp"

namespace tidemark::detail {
namespace {

BlockFigures figures_of(const BlockCounters& counters) {
  const std::uint64_t allocations = counters.hits + counters.misses;
  return {.blocks = allocations - counters.frees,
          .requested = counters.requested,
          .occupied = counters.occupied(),
          .pending = counters.pending,
          .total_blocks = allocations,
          .total_requested = counters.total_requested,
          .total_occupied = counters.total_occupied,
          .misses = counters.misses};
}

}  // namespace

PoolFigures::Moment Pool::moment() const {
  BlockCounters small = state_.counters(Zone::small);
  for (const StreamCache& cache : state_.caches().all()) small += cache.counters;
  return {figures_of(small), figures_of(state_.counters(Zone::large)), outside_};
}

[[gnu::noinline]] void Pool::recount_peaks(StreamCache* asker) {
  const auto locks = state_.caches().lock_all();
  peak_.recount(requested_outside_caches(), state_.caches(), asker);
  if (occupied_peak_.recount(occupied_outside_caches(), state_.caches(), asker)) at_peak_ = moment();
  peak_reserved_ = std::max(peak_reserved_, state_.store().reserved());
  joint_peak_reserved_ = std::max(joint_peak_reserved_, state_.store().reserved() + outside_.reserved);
}

void Pool::reset_peaks() {
  const Lock lock{lock_};
  peak_.reset();
  occupied_peak_.reset();
  at_peak_ = {};
  peak_reserved_ = joint_peak_reserved_ = 0;
  recount_peaks(nullptr);
}

void Pool::share_limit() {
  policy_.limit = limit_ - std::min(limit_, outside_.reserved);
  policy_.reserved_outside = limit_ - policy_.limit;
  was_squeezed_ |= state_.store().reserved() > policy_.limit;
}

void Pool::set_limit(std::size_t bytes) {
  Lock lock{lock_};
  limit_ = bytes;
  state_.store().allow(bytes);
  share_limit();
  if (state_.store().reserved() <= policy_.limit || !await_idle(lock)) return;
  state_.store().shrink(state_.store().reserved() - std::min(state_.store().reserved(), policy_.limit));
}

void Pool::set_outside(const OutsideMemory& outside) {
  const Lock lock{lock_};
  outside_ = outside;
  share_limit();
  recount_peaks(nullptr);
}

PoolFigures Pool::figures() const {
  const Lock lock{lock_};
  const auto locks = state_.caches().lock_all();
  const PoolFigures::Moment now = moment();

  const Heap& small_zone = state_.store().heap(Zone::small);
  std::size_t small = now.small.occupied + now.small.pending;
  for (const TimelineId timeline : small_zone.timelines()) small += small_zone.free_bytes(timeline);
  for (const StreamCache& cache : state_.caches().all()) {
    small += cache.heap.free_bytes(no_timeline) + cache.size_classes.bytes();
  }
  return {.now = now,
          .at_peak = at_peak_,
          .small_reserved = small,
          .large_reserved = state_.store().reserved() - small,
          .peak_requested = peak_.bytes(),
          .peak_reserved = joint_peak_reserved_,
          .limit = limit_,
          .ooms = ooms_};
}

PoolSpan Pool::describe_span(Zone zone, const Span& span) const {
  PoolSpan described{
      .start = state_.store().address({zone, span.offset}), .size = span.size, .is_small = zone == Zone::small};
  if (span.state == Span::State::live || span.state == Span::State::pending) {
    described.state = span.state == Span::State::live ? PoolSpan::State::live : PoolSpan::State::pending;
    described.requested = span.info.requested;
    described.stream = state_.timelines()[span.info.stream.timeline].handle();
  }
  return described;
}

std::optional<PoolSpan> Pool::find(const void* address) {
  const Lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) return std::nullopt;
  const Block place{.zone = location->zone, .cache = state_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  const Span& span = state_.heap(place).span_at(location->offset);
  return span.state == Span::State::live ? std::optional{describe_span(location->zone, span)} : std::nullopt;
}

std::vector<PoolSpan> Pool::spans() const {
  std::vector<PoolSpan> found;
  {
    const Lock lock{lock_};
    const auto locks = state_.caches().lock_all();
    for_each_span(state_, [&](Zone zone, const Span& span) {
      if (!span.is_gap()) found.push_back(describe_span(zone, span));
    });
  }
  std::ranges::sort(found, {}, &PoolSpan::start);
  return found;
}

}  // namespace tidemark::detail
