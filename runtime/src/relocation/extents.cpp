#include "relocation/extents.hpp"

#include <algorithm>
#include <map>

#include "tidemark/units.hpp"

namespace tidemark::detail {
namespace {

/// It bounds a dedicated page, and what a move needs twice for a moment.
constexpr std::size_t largest_extent = 256_MiB;

/// A span that has memory, with the heap that it is in.
struct Tile {
  const Span* span;
  StreamCache* cache;
};

/// By offset. In the small zone, the caches' spans stand in for the pages that they have borrowed.
std::vector<Tile> tiles_of(PoolState& state, Zone zone) {
  std::vector<Tile> tiles;
  const auto add_all = [&](const Heap& heap, StreamCache* cache) {
    heap.for_each([&](const Span& span) {
      const bool is_borrowed = zone == Zone::small && cache == nullptr && span.state == Span::State::live;
      if (!span.is_gap() && !is_borrowed) tiles.push_back({&span, cache});
    });
  };
  add_all(state.store().heap(zone), nullptr);
  if (zone == Zone::small) {
    for (StreamCache& cache : state.caches().all()) add_all(cache.heap, &cache);
  }
  std::ranges::sort(tiles, {}, [](const Tile& tile) { return tile.span->offset; });
  return tiles;
}

void add_tile(const LockedPool& pool, const Tile& tile, PageExtent& extent) {
  const PoolState& state = pool.state();
  const Span& span = *tile.span;
  if (span.is_free() || span.state == Span::State::kept) {
    const TimelineId owner = tile.cache != nullptr ? tile.cache->timeline : span.sync_point.timeline;
    extent.has_holes = true;
    extent.is_for_graphs |= owner != no_timeline && state.timelines()[owner].is_held();
    return;
  }
  Location place{extent.zone, span.offset};
  if (span.state == Span::State::lent) {
    place = {Zone::stitched, detail::distance(pool.pages().address({Zone::stitched, 0}),
                                              pool.pages().visible_address(extent.zone, span.offset))};
  }
  Span& block = state.heap({.zone = place.zone, .cache = tile.cache}).span_at(place.offset);
  extent.is_for_graphs |= block.state == Span::State::pending && state.timelines().any_graph();
  extent.blocks.push_back({.span = &block,
                           .info = block.info,
                           .addresses = {pool.pages().address({place.zone, block.offset}), block.size},
                           .overlap = std::min(span.end(), extent.run.end()) - std::max(span.offset, extent.run.offset),
                           .is_live = block.state == Span::State::live});
}

void find_obstacles(const LockedPool& pool, PageExtent& extent) {
  const Timelines& timelines = pool.state().timelines();
  const auto is_live = [&](TimelineId graph) { return timelines[graph].is_held(); };
  extent.is_exported =
      timelines.device().is_exported(pool.pages().visible_address(extent.zone, extent.run.offset), extent.run.size);
  extent.is_fixed =
      extent.is_exported || (extent.zone == Zone::large && pool.pages().stitcher()->is_captured(extent.run, is_live));
}

void survey_zone(const LockedPool& pool, Zone zone, std::vector<PageExtent>& into) {
  const std::vector<Tile> tiles = tiles_of(pool.state(), zone);
  const std::map<std::size_t, PoolPage>& pages = pool.pages().pages_of(zone).pages();
  auto tile = tiles.begin();
  for (auto page = pages.begin(); page != pages.end();) {
    PageExtent extent{zone, {page->first, page->second.bytes}, page->second.use};
    while (tile->span->end() <= extent.run.offset) ++tile;
    const Span& first = *tile->span;
    // A page that is asleep stays apart, as it has a copy of its own. So does a small one, or a move would make one
    // page of several that may later belong to different caches.
    for (++page; page != pages.end() && extent.use != PageUse::asleep && zone != Zone::small; ++page) {
      const std::size_t end = page->first + page->second.bytes;
      if (end > first.end() || end - extent.run.offset > largest_extent || page->second.use != extent.use) break;
      extent.run.size += page->second.bytes;
    }
    const bool is_idle = tile->cache == nullptr && first.is_free() && first.sync_point.timeline == no_timeline &&
                         first.end() >= extent.run.end();
    if (is_idle && extent.use == PageUse::pooled) continue;

    for (auto each = tile; each != tiles.end() && each->span->offset < extent.run.end(); ++each) {
      add_tile(pool, *each, extent);
    }
    find_obstacles(pool, extent);
    into.push_back(std::move(extent));
  }
}

}  // namespace

std::vector<PageExtent> survey_extents(const LockedPool& pool) {
  std::vector<PageExtent> extents;
  for (const Zone zone : pool.pages().zones()) survey_zone(pool, zone, extents);
  return extents;
}

std::size_t total_bytes(std::span<const PageExtent> extents) {
  std::size_t bytes = 0;
  for (const PageExtent& extent : extents) bytes += extent.run.size;
  return bytes;
}

std::size_t bytes_where(const LockedPool& pool, const std::function<bool(const PageExtent&)>& passes) {
  const auto locks = pool.state().caches().lock_all();
  std::size_t bytes = 0;
  for (const PageExtent& extent : survey_extents(pool)) bytes += passes(extent) ? extent.run.size : 0;
  return bytes;
}

void note_moves(const LockedPool& pool, std::span<const PageExtent> extents, events::Move::Kind kind,
                const AllocationInfo* cause, std::chrono::nanoseconds stalled) {
  struct Share {
    const AllocationInfo* owner = nullptr;
    std::size_t bytes = 0;
  };
  std::map<const std::byte*, Share> shares;
  for (const PageExtent& extent : extents) {
    // The holes of a page count for its last block.
    std::size_t left = extent.run.size;
    for (const PageExtent::Occupant& block : extent.blocks) {
      const std::size_t bytes = &block == &extent.blocks.back() ? left : std::min(block.overlap, left);
      Share& share = shares[block.addresses.data()];
      share = {&block.info, share.bytes + bytes};
      left -= bytes;
    }
  }
  const auto total = static_cast<double>(total_bytes(extents));
  for (const auto& [address, share] : shares) {
    const auto time =
        std::chrono::round<std::chrono::nanoseconds>(stalled * (static_cast<double>(share.bytes) / total));
    pool.note_move(kind, *share.owner, cause, share.bytes, time);
  }
}

}  // namespace tidemark::detail
