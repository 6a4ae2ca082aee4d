#include "frameworks/cache_heap.hpp"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace tidemark::frameworks {
namespace {

/// A recording's readings empty the log several times a second. With none, the program's thread does at this length.
constexpr std::size_t max_logged_changes = std::size_t{1} << 16;
constexpr std::size_t changes_prefetched = 4;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

const void* address_of(std::uintptr_t number) { return reinterpret_cast<const void*>(number); }

events::Block anonymous_block(const void* address, std::size_t bytes = 0) {
  return {.address = address, .bytes = bytes, .origin = {.where = {}, .scope = {}}};
}

}  // namespace

CacheHeap::CacheHeap(const events::HeapInfo& info)
    : device_{info.device},
      is_sampled_{info.is_sampled},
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

void CacheHeap::catch_up(const auto& observe) const {
  std::unique_lock lock{mutex_};
  observe();
  log_.swap(spare_log_);
  lock.unlock();
  for (const Change& change : spare_log_) blocks_.apply(change);
  spare_log_.clear();
}

inline void CacheHeap::change(const Change& change, const auto& report) {
  if (!birth_.is_current()) return;
  std::unique_lock lock{mutex_};
  report();
  log_.push_back(change);
  __builtin_prefetch(log_.data() + std::min(log_.size() + changes_prefetched, log_.capacity()), 1);
  if (log_.size() < max_logged_changes) return;
  lock.unlock();
  const std::scoped_lock blocks_lock{blocks_mutex_};
  catch_up([] {});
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
  PoolStats now;
  std::vector<CacheBlocks::Range> segments;
  const std::scoped_lock blocks_lock{blocks_mutex_};
  catch_up([&] {
    now = stats_;
    segments.reserve(segments_.size());
    for (const auto& [begin, segment] : segments_) segments.push_back({begin, segment.end});
  });
  blocks_.add_to(now);

  Ledger& bytes = now.bytes;
  const std::size_t in_blocks = bytes.requested + bytes.padding + bytes.pending;
  bytes.reserved = std::max(bytes.reserved, in_blocks);
  bytes.cached = bytes.reserved - in_blocks;
  if (bytes.cached != 0) now.largest_hole = std::min(bytes.cached, blocks_.largest_hole(segments));
  now.caches.front().hits = now.allocations - now.caches.front().misses;
  if (is_sampled_) now.caches.clear();  // its blocks are no requests, so they neither hit nor miss
  return now;
}

events::HeapSnapshot CacheHeap::snapshot() const {
  events::HeapSnapshot heap{events::Moment{}};
  const std::scoped_lock blocks_lock{blocks_mutex_};
  catch_up([&] {
    heap.moment = events::Moment::now();
    heap.peak_reserved = stats_.peak_reserved;
    for (const auto& [begin, segment] : segments_) heap.mappings.push_back({address_of(begin), segment.end - begin});
  });
  blocks_.add_to(heap);
  return heap;
}

}  // namespace tidemark::frameworks
