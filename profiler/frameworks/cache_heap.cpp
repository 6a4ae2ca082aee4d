#include "frameworks/cache_heap.hpp"

#include <algorithm>
#include <iterator>
#include <span>
#include <string>
#include <thread>
#include <utility>

namespace tidemark::frameworks {
namespace {

/// A scrape reads this many under one hold of the lock, which takes about ten microseconds.
constexpr std::size_t slots_per_turn = 4096;

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

const void* address_of(std::uintptr_t number) { return reinterpret_cast<const void*>(number); }

std::size_t span_of(const events::Block& block) { return block.bytes + block.padding; }

/// Both lists are in order of address.
template <class Range>
std::size_t largest_gap(const std::vector<Range>& segments, const std::vector<Range>& taken) {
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
    const Range gone{std::max(first, begin), std::min(segment.end, end)};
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

inline bool CacheHeap::add(const events::Block& block, Slot::State state) {
  if (unused_slots_.empty()) {
    slots_.emplace_back();
    unused_slots_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
  }
  const std::uint32_t index = unused_slots_.back();
  if (!slot_at_.try_emplace(block.address, index).second) return false;
  unused_slots_.pop_back();
  slots_[index].block = block;
  slots_[index].state = state;
  return true;
}

inline void CacheHeap::remove(SlotIndex::iterator entry) {
  slots_[entry->second].state = Slot::State::unused;
  unused_slots_.push_back(entry->second);
  slot_at_.erase_fast(entry);
}

[[gnu::flatten]] void CacheHeap::allocated(const events::Block& block) {
  if (!birth_.is_current()) return;
  const std::scoped_lock lock{mutex_};
  if (!add(block, Slot::State::live)) return;
  ++(std::exchange(has_grown_, false) ? stats_.caches.front().misses : stats_.caches.front().hits);
  ++stats_.allocations;
  stats_.bytes.requested += block.bytes;
  stats_.bytes.padding += block.padding;
  stats_.peak_requested = std::max(stats_.peak_requested, stats_.bytes.requested);
  reporter_.allocated(block);
}

std::size_t CacheHeap::freed(const void* address, bool pending) {
  if (!birth_.is_current()) return 0;
  const std::scoped_lock lock{mutex_};
  const auto entry = slot_at_.find(address);
  if (entry == slot_at_.end() || slots_[entry->second].state != Slot::State::live) return 0;
  Slot& slot = slots_[entry->second];
  ++stats_.frees;
  stats_.bytes.requested -= slot.block.bytes;
  stats_.bytes.padding -= slot.block.padding;
  if (pending) {
    slot.state = Slot::State::pending;
    stats_.bytes.pending += span_of(slot.block);
  } else {
    remove(entry);
  }
  reporter_.freed(address, pending);
  return span_of(slot.block);
}

void CacheHeap::withheld(const void* address, std::size_t bytes) {
  if (!birth_.is_current()) return;
  const std::scoped_lock lock{mutex_};
  if (!add({.address = address, .bytes = bytes, .origin = {.where = {}, .scope = {}}}, Slot::State::pending)) return;
  stats_.bytes.pending += bytes;
  reporter_.withheld(address, bytes);
}

void CacheHeap::settled(const void* address) {
  if (!birth_.is_current()) return;
  const std::scoped_lock lock{mutex_};
  const auto entry = slot_at_.find(address);
  if (entry == slot_at_.end() || slots_[entry->second].state != Slot::State::pending) return;
  stats_.bytes.pending -= span_of(slots_[entry->second].block);
  remove(entry);
  reporter_.settled(address);
}

void CacheHeap::refused(std::size_t bytes, const events::Origin& origin, std::string_view explanation) {
  if (!birth_.is_current()) return;
  std::unique_lock lock{mutex_};
  ++stats_.ooms;
  lock.unlock();
  reporter_.refused(bytes, origin, explanation);
}

std::vector<CacheHeap::Range> CacheHeap::taken_ranges() const {
  std::vector<Range> taken;
  for (std::size_t first = 0;; first += slots_per_turn) {
    // Growing the list is slow, and this leaves a waiting thread time to take the lock.
    if (taken.capacity() < taken.size() + slots_per_turn) taken.reserve((2 * taken.size()) + slots_per_turn);
    if (first != 0) std::this_thread::yield();

    const std::scoped_lock lock{mutex_};
    const std::span rest = std::span{slots_}.subspan(first);
    for (const auto& [block, state] : rest.first(std::min(rest.size(), slots_per_turn))) {
      const std::uintptr_t begin = number_of(block.address);
      if (state != Slot::State::unused) taken.push_back({begin, begin + span_of(block)});
    }
    if (rest.size() <= slots_per_turn) break;
  }
  std::ranges::sort(taken, {}, &Range::begin);
  return taken;
}

PoolStats CacheHeap::stats() const {
  if (!birth_.is_current()) return {};
  std::vector<Range> segments;
  std::unique_lock lock{mutex_};
  PoolStats now = stats_;
  segments.reserve(segments_.size());
  for (const auto& [begin, segment] : segments_) segments.push_back({begin, segment.end});
  lock.unlock();

  Ledger& bytes = now.bytes;
  const std::size_t in_blocks = bytes.requested + bytes.padding + bytes.pending;
  bytes.reserved = std::max(bytes.reserved, in_blocks);
  bytes.cached = bytes.reserved - in_blocks;
  if (bytes.cached != 0) now.largest_hole = std::min(bytes.cached, largest_gap(segments, taken_ranges()));
  if (is_sampled_) now.caches.clear();  // its blocks are no requests, so they neither hit nor miss
  return now;
}

events::HeapSnapshot CacheHeap::snapshot() const {
  const std::scoped_lock lock{mutex_};
  events::HeapSnapshot heap{events::Moment::now()};
  heap.allocations = stats_.allocations;
  heap.frees = stats_.frees;
  heap.peak_requested = stats_.peak_requested;
  heap.peak_reserved = stats_.peak_reserved;
  for (const auto& [begin, segment] : segments_) heap.mappings.push_back({address_of(begin), segment.end - begin});
  heap.live.reserve(slot_at_.size());
  for (const auto& [block, state] : slots_) {
    if (state != Slot::State::unused) (state == Slot::State::live ? heap.live : heap.pending).push_back(block);
  }
  return heap;
}

}  // namespace tidemark::frameworks
