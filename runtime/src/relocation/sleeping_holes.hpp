#pragma once

#include "allocator/locked_pool.hpp"

// Keeps the free parts of sleeping pages from being handed out.
namespace tidemark::detail {

/// Such a block stays pending when it is freed.
inline void mark_asleep(AllocationInfo& block) { block.marks.displaced = block.marks.asleep = true; }

/// Makes the holes in a run pending. The caller must have locked the stream caches, and emptied their size classes.
void withhold_holes(const LockedPool& pool, Zone zone, PageRun run);

/// Frees the pending blocks that no longer touch a sleeping page, and gives up the sleeping pages that only such blocks
/// were on. It locks the stream caches itself.
void settle_sleeping_holes(const LockedPool& pool);

}  // namespace tidemark::detail
