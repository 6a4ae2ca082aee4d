#include "frameworks/cache_heap.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace tidemark::frameworks {
namespace {

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

const void* address_of(std::uintptr_t number) { return reinterpret_cast<const void*>(number); }

events::Block anonymous_block(const void* address, std::size_t bytes = 0) {
  return {.address = address, .bytes = bytes, .origin = {.where = {}, .scope = {}}};
}

}  // namespace

CacheHeap::CacheHeap(const events::HeapInfo& info, CatchUp catch_up)
    : device_{info.device},
      is_sampled_{info.is_sampled},
      catch_up_{std::move(catch_up)},
      stats_{.kind = info.kind, .limit = info.limit, .caches = {{std::string{info.framework.text()}}}},
      reporter_{info, [this] { return snapshot(); }},
      source_{[this] { return MemoryReport{.device = std::string{device_.text()}, .pools = {stats()}}; }} {}

void CacheHeap::mapped(const void* address, std::size_t bytes, bool is_expandable) {
  if (!birth_.is_current()) return;
  const std::scoped_lock lock{mutex_};
  const auto [segment, is_new] =
      segments_.try_emplace(number_of(address), Segment{number_of(address) + bytes, is_expandable});
  if (!is_new) return;
  const auto join_to_previous = [this](auto later) {
    if (later == segments_.begin() || later == segments_.end()) return;
    Segment& earlier = std::prev(later)->second;
    if (earlier.end != later->first || !earlier.is_expandable || !later->second.is_expandable) return;
    earlier.end = later->second.end;
    segments_.erase(later);
  };
  join_to_previous(std::next(segment));
  join_to_previous(segment);

  has_grown_ = true;
  stats_.bytes.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.bytes.reserved);
  reporter_.mapped(address, bytes);
}

void CacheHeap::unmapped(const void* address, std::size_t bytes) {
  if (!birth_.is_current() || bytes == 0) return;
  const std::uintptr_t begin = number_of(address);
  const std::uintptr_t end = begin + bytes;
  const std::scoped_lock lock{mutex_};
  for (auto later = segments_.lower_bound(end); later != segments_.begin(); later = segments_.lower_bound(end)) {
    const auto [first, segment] = *std::prev(later);
    if (segment.end <= begin) break;
    segments_.erase(first);
    if (first < begin) segments_[first] = {begin, segment.is_expandable};
    if (segment.end > end) segments_[end] = segment;
    const CacheBlocks::Range gone{std::max(first, begin), std::min(segment.end, end)};
    stats_.bytes.reserved -= gone.end - gone.begin;
    reporter_.unmapped(address_of(gone.begin), gone.end - gone.begin);
  }
}

bool CacheHeap::is_mapped(const void* address, std::size_t bytes) const {
  if (!birth_.is_current()) return false;
  const std::scoped_lock lock{mutex_};
  const auto later = segments_.upper_bound(number_of(address));
  return later != segments_.begin() && number_of(address) + bytes <= std::prev(later)->second.end;
}

void CacheHeap::change(const Change& change, const auto& report) {
  if (!birth_.is_current()) return;
  const std::scoped_lock lock{mutex_};
  blocks_.apply(change);
  report();
}

void CacheHeap::allocated(const events::Block& block) {
  change({Change::Kind::allocated, block}, [&] {
    if (std::exchange(has_grown_, false)) ++stats_.caches.front().misses;
    reporter_.allocated(block);
  });
}

void CacheHeap::freed(const void* address, bool pending) {
  change({pending ? Change::Kind::freed_pending : Change::Kind::freed, anonymous_block(address)},
         [&] { reporter_.freed(address, pending); });
}

void CacheHeap::withheld(const void* address, std::size_t bytes) {
  change({Change::Kind::withheld, anonymous_block(address, bytes)}, [&] { reporter_.withheld(address, bytes); });
}

void CacheHeap::settled(const void* address) {
  change({Change::Kind::settled, anonymous_block(address)}, [&] { reporter_.settled(address); });
}

void CacheHeap::refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation) {
  if (!birth_.is_current()) return;
  std::unique_lock lock{mutex_};
  ++stats_.ooms;
  lock.unlock();
  reporter_.refused(bytes, origin, explanation);
}

PoolStats CacheHeap::stats() const {
  if (!birth_.is_current()) return {};
  if (catch_up_) catch_up_();
  std::unique_lock lock{mutex_};
  PoolStats now = stats_;
  blocks_.add_to(now);
  std::vector<CacheBlocks::Range> blocks = blocks_.ranges();
  std::vector<CacheBlocks::Range> segments;
  segments.reserve(segments_.size());
  for (const auto& [begin, segment] : segments_) segments.push_back({begin, segment.end});
  lock.unlock();

  Ledger& bytes = now.bytes;
  const std::size_t in_blocks = bytes.requested + bytes.padding + bytes.pending;
  bytes.reserved = std::max(bytes.reserved, in_blocks);
  bytes.cached = bytes.reserved - in_blocks;
  if (bytes.cached != 0)
    now.largest_hole = std::min(bytes.cached, CacheBlocks::largest_hole(std::move(blocks), segments));
  now.caches.front().hits = now.allocations - now.caches.front().misses;
  if (is_sampled_) now.caches.clear();  // its blocks are no requests, so they neither hit nor miss
  return now;
}

events::HeapSnapshot CacheHeap::snapshot() const {
  const events::BacklogCut cut = catch_up_ ? catch_up_() : events::BacklogCut{};
  const std::scoped_lock lock{mutex_};
  events::HeapSnapshot heap{catch_up_ ? cut.moment : events::Moment::now()};
  heap.peak_reserved = stats_.peak_reserved;
  for (const auto& [begin, segment] : segments_) heap.mappings.push_back({address_of(begin), segment.end - begin});
  blocks_.add_to(heap);
  return heap;
}

}  // namespace tidemark::frameworks
