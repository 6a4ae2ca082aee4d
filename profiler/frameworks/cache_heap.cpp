#include "frameworks/cache_heap.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace tidemark::frameworks {
namespace {

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

std::size_t span_of(const events::Block& block) { return block.bytes + block.padding; }

}  // namespace

CacheHeap::CacheHeap(const events::HeapInfo& info)
    : device_{info.device},
      stats_{.kind = info.kind, .limit = info.limit, .caches = {{std::string{info.framework.text()}}}},
      reporter_{info, [this] { return snapshot(); }},
      source_{[this] { return MemoryReport{.device = std::string{device_.text()}, .pools = {stats()}}; }} {}

void CacheHeap::mapped(const void* address, std::size_t bytes) {
  const std::scoped_lock lock{mutex_};
  if (!segments_.emplace(number_of(address), bytes).second) return;
  has_grown_ = true;
  stats_.bytes.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.bytes.reserved);
  reporter_.mapped(address, bytes);
}

// Expandable segments are unmapped in other pieces than they were mapped in.
void CacheHeap::unmapped(const void* address, std::size_t bytes) {
  const std::uintptr_t begin = number_of(address);
  const std::uintptr_t end = begin + bytes;
  const std::scoped_lock lock{mutex_};
  for (auto later = segments_.lower_bound(end); later != segments_.begin(); later = segments_.lower_bound(end)) {
    const auto [first, length] = *std::prev(later);
    if (first + length <= begin) break;
    segments_.erase(first);
    if (first < begin) segments_[first] = begin - first;
    if (first + length > end) segments_[end] = first + length - end;
    stats_.bytes.reserved -= std::min(first + length, end) - std::max(first, begin);
  }
  reporter_.unmapped(address, bytes);
}

void CacheHeap::allocated(const events::Block& block) {
  const std::scoped_lock lock{mutex_};
  if (!live_.try_emplace(block.address, block).second) return;
  ++(std::exchange(has_grown_, false) ? stats_.caches.front().misses : stats_.caches.front().hits);
  ++stats_.allocations;
  stats_.bytes.requested += block.bytes;
  stats_.bytes.padding += block.padding;
  stats_.peak_requested = std::max(stats_.peak_requested, stats_.bytes.requested);
  reporter_.allocated(block);
}

void CacheHeap::freed(const void* address, bool pending) {
  const std::scoped_lock lock{mutex_};
  const auto found = live_.find(address);
  if (found == live_.end()) return;
  const events::Block& block = found->second;
  ++stats_.frees;
  stats_.bytes.requested -= block.bytes;
  stats_.bytes.padding -= block.padding;
  if (pending && pending_.try_emplace(address, block).second) stats_.bytes.pending += span_of(block);
  live_.erase_fast(found);
  reporter_.freed(address, pending);
}

void CacheHeap::settled(const void* address) {
  const std::scoped_lock lock{mutex_};
  const auto found = pending_.find(address);
  if (found == pending_.end()) return;
  stats_.bytes.pending -= span_of(found->second);
  pending_.erase_fast(found);
  reporter_.settled(address);
}

void CacheHeap::refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation) {
  std::unique_lock lock{mutex_};
  ++stats_.ooms;
  lock.unlock();
  reporter_.refused(bytes, origin, explanation);
}

std::size_t CacheHeap::largest_hole() const {
  std::vector<std::pair<std::uintptr_t, std::size_t>> taken;
  taken.reserve(live_.size() + pending_.size());
  for (const Blocks* blocks : {&live_, &pending_}) {
    for (const auto& [address, block] : *blocks) taken.emplace_back(number_of(address), span_of(block));
  }
  std::ranges::sort(taken);

  std::size_t largest = 0;
  std::uintptr_t free_from = 0;
  auto block = taken.begin();
  for (const auto& [first, length] : segments_) {
    free_from = std::max(free_from, first);
    for (; block != taken.end() && block->first < first + length; ++block) {
      if (block->first > free_from) largest = std::max(largest, block->first - free_from);
      free_from = std::max(free_from, block->first + block->second);
    }
    if (first + length > free_from) largest = std::max(largest, first + length - free_from);
  }
  return largest;
}

PoolStats CacheHeap::stats() const {
  const std::scoped_lock lock{mutex_};
  PoolStats now = stats_;
  Ledger& bytes = now.bytes;
  const std::size_t in_blocks = bytes.requested + bytes.padding + bytes.pending;
  bytes.reserved = std::max(bytes.reserved, in_blocks);
  bytes.cached = bytes.reserved - in_blocks;
  now.largest_hole = largest_hole();
  return now;
}

events::HeapSnapshot CacheHeap::snapshot() const {
  const std::scoped_lock lock{mutex_};
  events::HeapSnapshot heap{events::Moment::now()};
  heap.allocations = stats_.allocations;
  heap.frees = stats_.frees;
  heap.peak_requested = stats_.peak_requested;
  heap.peak_reserved = stats_.peak_reserved;
  for (const auto& [first, length] : segments_) heap.mappings.push_back({reinterpret_cast<const void*>(first), length});
  for (const auto& [address, block] : live_) heap.live.push_back(block);
  for (const auto& [address, block] : pending_) heap.pending.push_back(block);
  return heap;
}

}  // namespace tidemark::frameworks
