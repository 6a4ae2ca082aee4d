#include "relocation/sleeping_holes.hpp"

#include <algorithm>
#include <vector>

#include "relocation/extents.hpp"

namespace tidemark::detail {
namespace {

StreamCache* cache_of(const LockedPool& pool, Zone zone, PageRun run) {
  return pool.state().caches().holding(pool.pages().address({zone, run.offset}));
}

}  // namespace

void withhold_holes(const LockedPool& pool, Zone zone, PageRun run) {
  PoolState& state = pool.state();
  Block block{.zone = zone, .cache = cache_of(pool, zone, run)};
  Heap& heap = state.heap(block);
  for (std::size_t offset = run.offset; offset < run.end();) {
    Span& span = heap.span_at(offset);
    const std::size_t size = std::min(span.end(), run.end()) - offset;
    if (span.is_free()) {
      const SyncPoint last_use = span.sync_point;
      block.span = heap.retire(heap.take_at(span, offset, size).offset);
      block.span->info = {.requested = size, .stream = state.timelines().context().sync_point()};
      mark_asleep(block.span->info);
      state.counters(block).count_pending(*block.span);
      pool.pages().reporter().withheld(pool.pages().address({zone, offset}), size);
      state.keep_sleeping({.block = block, .freed_at = last_use});
    }
    offset += size;
  }
}

void settle_sleeping_holes(const LockedPool& pool) {
  PoolState& state = pool.state();
  const auto locks = state.caches().lock_all();
  // Nobody can take a hole under these locks. So all are freed, which drops the pages that are wholly free, and the
  // rest are withheld again.
  state.free_sleeping();

  const std::vector<PageExtent> extents = survey_extents(pool);
  for (const PageExtent& extent : extents) {
    for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.asleep = false;
  }
  for (const PageExtent& extent : extents) {
    if (extent.use != PageUse::asleep) continue;
    for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.asleep = true;
    StreamCache* const cache = cache_of(pool, extent.zone, extent.run);
    if (cache != nullptr && extent.blocks.empty() && !extent.is_for_graphs)
      state.drop_from_cache(*cache, extent.run.offset);
    withhold_holes(pool, extent.zone, extent.run);
  }
}

}  // namespace tidemark::detail
