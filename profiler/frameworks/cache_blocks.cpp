#include "frameworks/cache_blocks.hpp"

#include <algorithm>

namespace tidemark::frameworks {

void CacheBlocks::add(const Entry& entry) {
  const events::Block& block = entry.block;
  entries_.insert({block.address, entry});
  if (entry.is_pending) {
    bytes_.pending += block.bytes + block.padding;
    return;
  }
  bytes_.requested += block.bytes;
  bytes_.padding += block.padding;
  peak_requested_ = std::max(peak_requested_, bytes_.requested);
}

void CacheBlocks::take_back(const Entry& entry) {
  const events::Block& block = entry.block;
  (entry.is_pending ? bytes_.pending : bytes_.requested) -= block.bytes;
  (entry.is_pending ? bytes_.pending : bytes_.padding) -= block.padding;
}

void CacheBlocks::apply(const Change& change) {
  using enum Change::Kind;
  const auto found = entries_.find(change.block.address);
  const bool is_new = change.kind == allocated || change.kind == withheld;
  if (!is_new && (found == entries_.end() || found->second.is_pending != (change.kind == settled))) return;

  Entry entry{change.block, change.kind != allocated};
  if (found != entries_.end()) {
    if (!is_new) entry.block = found->second.block;
    take_back(found->second);
    entries_.erase_fast(found);
  }
  if (is_new || change.kind == freed_pending) add(entry);
  if (change.kind == allocated) ++allocations_;
  if (change.kind == freed || change.kind == freed_pending) ++frees_;
}

void CacheBlocks::add_to(PoolStats& stats) const {
  stats.bytes = {stats.bytes.reserved, bytes_.requested, bytes_.padding, bytes_.pending};
  stats.peak_requested = peak_requested_;
  stats.allocations = allocations_;
  stats.frees = frees_;
}

void CacheBlocks::add_to(events::HeapSnapshot& heap) const {
  heap.allocations = allocations_;
  heap.frees = frees_;
  heap.peak_requested = peak_requested_;
  for (const auto& [address, entry] : entries_) (entry.is_pending ? heap.pending : heap.live).push_back(entry.block);
}

std::vector<CacheBlocks::Range> CacheBlocks::ranges() const {
  std::vector<Range> taken;
  taken.reserve(entries_.size());
  for (const auto& [address, entry] : entries_) {
    const auto begin = reinterpret_cast<std::uintptr_t>(address);
    taken.push_back({begin, begin + entry.block.bytes + entry.block.padding});
  }
  return taken;
}

std::size_t CacheBlocks::largest_hole(std::vector<Range> taken, const std::vector<Range>& segments) {
  std::ranges::sort(taken, {}, &Range::begin);

  std::size_t largest = 0;
  std::uintptr_t free_from = 0;
  auto block = taken.begin();
  for (const auto& [begin, end] : segments) {
    free_from = std::max(free_from, begin);
    for (; block != taken.end() && block->begin < end; ++block) {
      if (block->begin > free_from) largest = std::max(largest, block->begin - free_from);
      free_from = std::max(free_from, block->end);
    }
    if (end > free_from) largest = std::max(largest, end - free_from);
  }
  return largest;
}

}  // namespace tidemark::frameworks
