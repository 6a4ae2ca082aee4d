#include "allocator/pool_totals.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <tuple>

#include "tidemark/events/provenance.hpp"
#include "tidemark/invariant.hpp"

namespace tidemark::detail {
namespace {

/// Visits each heap's free spans, one timeline's at a time, and says whether a graph holds them.
template <class Visit>
void for_each_free_list(const PoolState& state, Visit visit) {
  const auto is_held = [&](TimelineId owner) { return owner != no_timeline && state.timelines()[owner].is_held(); };
  for (const Zone zone : state.store().zones()) {
    const Heap& heap = state.store().heap(zone);
    for (const TimelineId timeline : heap.timelines()) visit(zone, heap, timeline, is_held(timeline));
  }
  for (const StreamCache& cache : state.caches().all())
    visit(Zone::small, cache.heap, no_timeline, is_held(cache.timeline));
}

}  // namespace

std::vector<Zone> all_zones(const BackingStore& store) {
  std::vector<Zone> zones = store.zones();
  zones.push_back(Zone::stitched);
  return zones;
}

void for_each_span(const PoolState& state, const std::function<void(Zone, const Span&)>& visit) {
  for (const Zone zone : all_zones(state.store())) {
    const bool of_caches = zone == Zone::small && state.caches().enabled();
    const Span::State elsewhere = of_caches ? Span::State::live : Span::State::lent;
    state.store().heap(zone).for_each([&](const Span& span) {
      if (span.state != elsewhere) visit(zone, span);
    });
  }
  for (const StreamCache& cache : state.caches().all()) {
    cache.heap.for_each([&](const Span& span) { visit(Zone::small, span); });
  }
}

std::vector<Stretch> find_held_by_graphs(const PoolState& state) {
  std::vector<Stretch> found;
  for_each_free_list(state, [&](Zone zone, const Heap& heap, TimelineId free_list, bool held) {
    if (!held || heap.free_bytes(free_list) == 0) return;
    for (const Span* span : heap.free_spans(free_list)) found.push_back({{zone, span->offset}, span->size});
  });
  return found;
}

PoolTotals count_totals_locked(const PoolState& state) {
  PoolTotals totals{.small = state.counters(Zone::small), .large = state.counters(Zone::large)};
  Ledger& usage = totals.usage;
  for_each_free_list(state, [&](Zone /*zone*/, const Heap& heap, TimelineId free_list, bool held) {
    (held ? usage.pending : usage.cached) += heap.free_bytes(free_list);
    if (!held) totals.largest_hole = std::max(totals.largest_hole, heap.largest_free(free_list));
  });
  for (const StreamCache& cache : state.caches().all()) {
    totals.small += cache.counters;
    usage.cached += cache.size_classes.bytes();
  }
  usage.reserved = state.store().reserved();
  usage.requested = totals.small.requested + totals.large.requested;
  usage.padding = totals.small.padding + totals.large.padding;
  usage.pending += (totals.small.pending + totals.large.pending).occupied;
  return totals;
}

PoolTotals count_totals(const PoolState& state) {
  const auto locks = state.caches().lock_all();
  return count_totals_locked(state);
}

std::vector<Owner> find_owners(const PoolState& state) {
  std::map<std::tuple<std::string_view, ScopePath, std::string_view, std::uint32_t>, Owner> by_name;
  {
    const auto locks = state.caches().lock_all();
    for_each_span(state, [&](Zone /*zone*/, const Span& span) {
      if (span.state != Span::State::live) return;
      const events::FrameInfo& site = events::site_frame(events::attribution_of(span.info.provenance).frames);
      const Owner named{span.info.label.text(), span.info.scope, site.file, site.line};
      Owner& owner = by_name.try_emplace({named.label, named.scope, named.file, named.line}, named).first->second;
      owner.bytes += span.info.requested;
      ++owner.blocks;
    });
  }

  std::vector<Owner> owners;
  owners.reserve(by_name.size());
  for (const auto& [name, owner] : by_name) owners.push_back(owner);
  std::ranges::stable_sort(owners, std::greater{}, &Owner::bytes);
  return owners;
}

void validate_totals(const PoolState& state) {
  const auto locks = state.caches().lock_all();
  for (const Zone zone : all_zones(state.store())) state.store().heap(zone).validate();
  for (const StreamCache& cache : state.caches().all()) cache.heap.validate();

  Ledger found;
  for_each_span(state, [&](Zone /*zone*/, const Span& span) {
    if (span.is_gap()) return;
    found.reserved += span.size;
    if (span.state == Span::State::pending) found.pending += span.size;
    if (span.state != Span::State::live) return;
    found.requested += span.info.requested;
    found.padding += span.size - span.info.requested;
  });

  const PoolTotals totals = count_totals_locked(state);
  const Ledger& usage = totals.usage;
  invariant(found.reserved == usage.reserved, "every reserved byte is in one span");
  invariant(found.requested == usage.requested && found.padding == usage.padding, "the live blocks add up");
  invariant(found.pending == (totals.small.pending + totals.large.pending).occupied, "the pending blocks add up");
  invariant(usage.reserved == usage.requested + usage.padding + usage.pending + usage.cached, "the usage sums");
}

}  // namespace tidemark::detail
