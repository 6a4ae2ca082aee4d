#include "relocation/sleeping_holes.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "relocation/extents.hpp"

namespace tidemark::detail {

void withhold_holes(const LockedPool& pool, Zone zone, PageRun run) {
  PoolState& state = pool.state();
  Block block{.zone = zone, .cache = state.caches().holding(pool.pages().address({zone, run.offset}))};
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
  {
    const auto locks = state.caches().lock_all();
    const std::vector<PageExtent> extents = survey_extents(pool);
    for (const PageExtent& extent : extents) {
      for (const PageExtent::Occupant& block : extent.blocks) block.span->info.marks.asleep = false;
    }
    for (const PageExtent& extent : extents) {
      for (const PageExtent::Occupant& block : extent.blocks)
        block.span->info.marks.asleep = block.span->info.marks.asleep || extent.use == PageUse::asleep;
    }
  }

  // Outside the stream caches, nobody can take a hole while the pool is locked. So those are all freed, which drops the
  // pages that are wholly free, and the rest are withheld again.
  for (PendingBlock& pending : state.take_sleeping()) {
    if (pending.block.cache == nullptr) pending.block.span->info.marks.asleep = false;
    state.keep_pending(std::move(pending));
  }
  const auto locks = state.caches().lock_all();
  for (const PageExtent& extent : survey_extents(pool)) {
    if (extent.use == PageUse::asleep) withhold_holes(pool, extent.zone, extent.run);
  }
}

}  // namespace tidemark::detail
