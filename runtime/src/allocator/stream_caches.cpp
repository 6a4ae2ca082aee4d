#include "allocator/stream_caches.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "ordering/lanes.hpp"

namespace tidemark::detail {

StreamCaches::StreamCaches(std::byte* base, std::size_t capacity, std::size_t page_size)
    : base_{base},
      capacity_{capacity},
      page_shift_{std::countr_zero(page_size)},
      by_lane_(enabled() ? Lanes::id_bound : 0),
      by_page_(capacity / page_size) {}

StreamCache& StreamCaches::ensure(LaneId lane) {
  if (of(lane) == nullptr) {
    by_lane_[lane].store(&caches_.emplace_back(lane, capacity_, std::size_t{1} << page_shift_),
                         std::memory_order_release);
  }
  return *of(lane);
}

std::vector<std::unique_lock<SpinLock>> StreamCaches::lock_all() const {
  std::vector<std::unique_lock<SpinLock>> locks;
  locks.reserve(caches_.size());
  for (const StreamCache& cache : caches_) locks.emplace_back(cache.lock);
  return locks;
}

void StreamCaches::add_page(StreamCache& cache, std::size_t offset) {
  cache.heap.fill(offset, std::size_t{1} << page_shift_);
  by_page_[offset >> page_shift_].store(&cache, std::memory_order_release);
}

std::vector<std::size_t> StreamCaches::remove_empty_pages(StreamCache& cache, std::size_t keep) {
  const std::size_t page = std::size_t{1} << page_shift_;
  std::vector<std::size_t> removed;
  if (cache.heap.free_bytes(no_lane) + cache.spares.bytes() < keep + page) return removed;
  cache.spares.release();

  std::vector<Piece*> pieces = cache.heap.free_pieces(no_lane, page);
  std::ranges::sort(pieces, std::greater{}, &Piece::offset);
  for (Piece* piece : pieces) {
    const std::size_t start = round_up(piece->offset, page);
    const std::size_t end = round_down(piece->end(), page);
    const std::size_t size = std::min(end - start, round_down(cache.heap.free_bytes(no_lane) - keep, page));
    if (size == 0) continue;
    cache.heap.vacate(*piece, end - size, size);
    for (std::size_t offset = end - size; offset < end; offset += page) {
      by_page_[offset >> page_shift_].store(nullptr, std::memory_order_release);
      removed.push_back(offset);
    }
  }
  return removed;
}

}  // namespace tidemark::detail
