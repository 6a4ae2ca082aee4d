// A pool beside a framework's own memory: the limit and the peaks that they share, and the figures that it asks for.

#include <algorithm>

#include "tidemark/saturating.hpp"

#include "allocator/page_store.hpp"
#include "allocator/pool.hpp"
#include "allocator/pool_totals.hpp"

namespace tidemark::detail {
namespace {

BlockFigures figures_of(const BlockCounters& counters, BlockPeaks peaks, const BlockSum& outside) {
  peaks.live.raise_to(counters.live() + outside);
  peaks.active.raise_to(counters.live() + counters.pending + outside);
  return {.live = counters.live(),
          .pending = counters.pending,
          .total = {counters.hits + counters.misses, counters.total_requested, counters.total_occupied},
          .peaks = peaks};
}

}  // namespace

PoolFigures Pool::block_figures(BlockCounters in_caches) const {
  const BlockCounters& small = in_caches += state_.counters(Zone::small);
  BlockCounters all = state_.counters(Zone::large);
  all += small;
  return {.all = figures_of(all, block_peaks_[0], outside_.small + outside_.large),
          .small = figures_of(small, block_peaks_[1], outside_.small),
          .large = figures_of(state_.counters(Zone::large), block_peaks_[2], outside_.large),
          .outside = outside_,
          .peak_reserved = joint_peak_reserved_,
          .limit = limit_,
          .misses = all.misses};
}

[[gnu::noinline]] void Pool::recount_peaks(StreamCache* asker) {
  ActiveCaches& caches = state_.caches().activity();
  const ActiveCaches::Frozen frozen{caches};
  // Another thread's recount may have put it to rest since it asked.
  if (asker != nullptr && std::ranges::find(caches.active(), asker) == caches.active().end()) asker = nullptr;
  peak_.recount(requested_outside_caches(), caches, asker);
  occupied_peak_.recount(occupied_outside_caches(), caches, asker);

  const auto raise_highest = [](BlockCounters& counters) { counters.highest.raise_to(counters.live()); };
  for (const Zone zone : {Zone::small, Zone::large}) raise_highest(state_.counters(zone));
  BlockCounters in_caches = caches.resting();
  for (StreamCache* cache : caches.active()) {
    raise_highest(cache->counters);
    in_caches += cache->counters;
  }
  const PoolFigures now = block_figures(in_caches);
  block_peaks_ = {now.all.peaks, now.small.peaks, now.large.peaks};
  peak_reserved_ = std::max(peak_reserved_, state_.store().reserved());
  joint_peak_reserved_ = std::max(joint_peak_reserved_, state_.store().reserved() + outside_.reserved);
}

void Pool::sample_peaks() {
  const Lock lock{lock_};
  recount_peaks(nullptr);
}

void Pool::reset_peaks() {
  const Lock lock{lock_};
  peak_.reset();
  occupied_peak_.reset();
  {
    const auto locks = state_.caches().lock_all();
    for (StreamCache& cache : state_.caches().all()) cache.counters.highest = {};
    for (const Zone zone : {Zone::small, Zone::large}) state_.counters(zone).highest = {};
  }
  block_peaks_ = {};
  peak_reserved_ = joint_peak_reserved_ = 0;
  recount_peaks(nullptr);
}

void Pool::collect_from_streams() {
  const Lock lock{lock_};
  if (!state_.timelines().capturing()) state_.collect_from_streams();
}

void Pool::share_limit() {
  policy_.limit = sub_sat(limit_, outside_.reserved);
  policy_.reserved_outside = limit_ - policy_.limit;
  was_squeezed_ |= state_.store().resident() > policy_.limit;
}

void Pool::set_limit(std::size_t bytes) {
  const Lock lock{lock_};
  limit_ = bytes;
  state_.store().allow(bytes);
  share_limit();
  if (PageStore* pages = state_.store().as_page_store()) pages->expect_regrowth(0);
  reporter_.limit_changed(bytes);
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
  BlockCounters in_caches;
  for (const StreamCache& cache : state_.caches().all()) in_caches += cache.counters;
  PoolFigures figures = block_figures(in_caches);

  const Heap& small_zone = state_.store().heap(Zone::small);
  std::size_t small = (figures.small.live + figures.small.pending).occupied;
  for (const TimelineId timeline : small_zone.timelines()) small += small_zone.free_bytes(timeline);
  for (const StreamCache& cache : state_.caches().all()) {
    small += cache.heap.free_bytes(no_timeline) + cache.size_classes.bytes();
  }
  figures.all.reserved = state_.store().reserved();
  figures.small.reserved = small;
  figures.large.reserved = figures.all.reserved - small;
  return figures;
}

PoolSpan Pool::describe_span(Zone zone, const Span& span) const {
  PoolSpan described{
      .start = state_.store().address({zone, span.offset}), .size = span.size, .is_small = zone == Zone::small};
  if (span.state == Span::State::live || span.state == Span::State::pending) {
    described.state = span.state == Span::State::live ? PoolSpan::State::live : PoolSpan::State::pending;
    described.requested = span.info.requested;
    described.stream = state_.timelines()[span.info.stream.timeline].handle();
    described.is_shared = span.info.marks.shared;
  }
  return described;
}

std::optional<PoolSpan> Pool::find(const void* address, PoolSpan::State state) {
  const Lock lock{lock_};
  const std::optional<Location> location = state_.store().locate(address);
  if (!location) return std::nullopt;
  const Block place{.zone = location->zone, .cache = state_.caches().holding(address)};
  const auto cache_lock = place.lock_cache();
  const PoolSpan span = describe_span(location->zone, state_.heap(place).span_at(location->offset));
  return span.state == state ? std::optional{span} : std::nullopt;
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
