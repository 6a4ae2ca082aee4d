#include "allocator/stream_caches.hpp"

#include <algorithm>
#include <bit>
#include <functional>

#include "ordering/timelines.hpp"

namespace tidemark::detail {

StreamCaches::StreamCaches(std::byte* base, std::size_t capacity, std::size_t page_size)
    : base_{base},
      capacity_{capacity},
      page_shift_{std::countr_zero(page_size)},
      by_timeline_(enabled() ? Timelines::id_bound : 0),
      by_page_(capacity / page_size) {}

StreamCache& StreamCaches::ensure(TimelineId timeline) {
  if (of(timeline) == nullptr) {
    by_timeline_[timeline].store(&caches_.emplace_back(timeline, capacity_, std::size_t{1} << page_shift_),
                                 std::memory_order_release);
  }
  return *of(timeline);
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
  if (cache.heap.free_bytes(no_timeline) + cache.size_classes.bytes() < keep + page) return removed;
  cache.size_classes.release();

  std::vector<Span*> spans = cache.heap.free_spans(no_timeline, page);
  std::ranges::sort(spans, std::greater{}, &Span::offset);
  for (Span* span : spans) {
    const std::size_t start = round_up(span->offset, page);
    const std::size_t end = round_down(span->end(), page);
    const std::size_t size = std::min(end - start, round_down(cache.heap.free_bytes(no_timeline) - keep, page));
    for (std::size_t offset = end - size; offset < end; offset += page) {
      remove_page(cache, offset);
      removed.push_back(offset);
    }
  }
  return removed;
}

void StreamCaches::remove_page(StreamCache& cache, std::size_t offset) {
  cache.heap.vacate(cache.heap.span_at(offset), offset, std::size_t{1} << page_shift_);
  by_page_[offset >> page_shift_].store(nullptr, std::memory_order_release);
}

}  // namespace tidemark::detail
