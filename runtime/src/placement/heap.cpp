#include "placement/heap.hpp"

#include <algorithm>
#include <utility>

#include "tidemark/invariant.hpp"

namespace tidemark::detail {

using State = Span::State;

Heap::Heap(std::size_t capacity) : capacity_{capacity}, top_{&new_span()} {
  top_->size = capacity + min_alignment;
  gaps_.emplace(top_->end(), top_);
  add_free_list(no_timeline);
}

[[gnu::noinline]] void Heap::add_free_list(TimelineId timeline) {
  free_lists_.resize(std::max<std::size_t>(free_lists_.size(), timeline + 1));
  free_lists_[timeline] = std::make_unique<FreeList>();
}

inline void Heap::enlist(Span& span) {
  const TimelineId timeline = span.sync_point.timeline;
  if (!has_free_list(timeline)) [[unlikely]] {
    add_free_list(timeline);
  }
  FreeList& free_list = *free_lists_[timeline];
  free_list.bytes += span.size;
  free_list.oldest = std::min(free_list.oldest, span.sync_point.epoch);
  span.state = State::free;
  span.indexed = span.after != top_;
  if (span.indexed) free_list.index.insert(span);
}

inline void Heap::unlist(Span& span) {
  FreeList& free_list = *free_lists_[span.sync_point.timeline];
  free_list.bytes -= span.size;
  if (span.indexed) free_list.index.erase(span);
}

/// For a span that may have become, or ceased to be, the frontier.
void Heap::relist(Span* span) {
  if (span == nullptr || !span->is_free()) return;
  unlist(*span);
  enlist(*span);
}

[[gnu::noinline]] Span& Heap::make_span() {
  return storage_.emplace_back(Span{.rank = static_cast<std::uint32_t>(ranks_())});
}

inline Span& Heap::new_span() {
  if (unused_spans_ == nullptr) [[unlikely]] {
    return make_span();
  }
  return *std::exchange(unused_spans_, unused_spans_->after);
}

// Splitting and merging both keep the upper span, so top_ and the keys of gaps_ stay valid.
inline Span& Heap::split_front(Span& span, std::size_t size) {
  Span& front = new_span();
  front.offset = span.offset;
  front.size = size;
  front.state = span.state;
  front.sync_point = span.sync_point;
  front.before = span.before;
  front.after = &span;
  if (span.before != nullptr) span.before->after = &front;
  span.before = &front;
  span.offset += size;
  span.size -= size;
  return front;
}

inline void Heap::absorb_before(Span& span) {
  Span& front = *span.before;
  span.offset = front.offset;
  span.size += front.size;
  span.before = front.before;
  if (span.before != nullptr) span.before->after = &span;
  front.after = std::exchange(unused_spans_, &front);
}

/// Cuts the start off a free span. The rest stays free; the result is on no free list.
inline Span& Heap::carve_front(Span& span, std::size_t size) {
  FreeList& free_list = *free_lists_[span.sync_point.timeline];
  const bool indexed = span.indexed;
  free_list.bytes -= size;
  if (indexed) free_list.index.erase(span);
  if (size == span.size) return span;
  Span& front = split_front(span, size);
  if (indexed) free_list.index.insert(span);
  return front;
}

/// The same for any stretch of it.
[[gnu::noinline]] Span& Heap::carve(Span& span, std::size_t offset, std::size_t size) {
  if (offset != span.offset) enlist(carve_front(span, offset - span.offset));
  return carve_front(span, size);
}

/// `search` finds the best span in an index, or null.
template <class Search>
inline Span* Heap::best_fit(BlockShape shape, TimelineId timeline, Search search) const {
  const auto search_free_list = [&](const FreeList& free_list) {
    return free_list.bytes >= shape.size ? search(free_list.index) : nullptr;
  };
  Span* own = timeline != no_timeline && has_free_list(timeline) ? search_free_list(*free_lists_[timeline]) : nullptr;
  Span* clean = search_free_list(*free_lists_[no_timeline]);
  if (own != nullptr && (clean == nullptr || precedes(*own, *clean))) return own;
  if (clean != nullptr) return clean;

  Span* last = frontier();
  const bool usable =
      last != nullptr && (last->sync_point.timeline == timeline || last->sync_point.timeline == no_timeline);
  return usable && shape.fits(*last) ? last : nullptr;
}

[[gnu::noinline]] Span* Heap::take_aligned(BlockShape shape, TimelineId timeline) {
  Span* hole = best_fit(shape, timeline, [&](const FreeIndex& index) {
    Span* span = index.best_fit(shape.size);
    return span == nullptr || shape.fits(*span) ? span : index.best_fit(shape.padded_size());
  });
  return hole != nullptr ? occupy(carve(*hole, round_up(hole->offset, shape.alignment), shape.size)) : nullptr;
}

[[gnu::flatten]] Span* Heap::take(BlockShape shape, TimelineId timeline) {
  if (shape.alignment != min_alignment) [[unlikely]] {
    return take_aligned(shape, timeline);
  }
  Span* hole = best_fit(shape, timeline, [&](const FreeIndex& index) { return index.best_fit(shape.size); });
  return hole != nullptr ? occupy(carve_front(*hole, shape.size)) : nullptr;
}

Span& Heap::take_at(Span& near, std::size_t offset, std::size_t size) {
  Span* span = &near;
  while (span->offset > offset) span = span->before;
  while (span->end() <= offset) span = span->after;

  const std::size_t end = offset + size;
  for (std::size_t next = offset;; span = span->after) {
    invariant(span->is_free(), "a window holds only free spans");
    span = &carve(*span, next, std::min(end, span->end()) - next);
    if (next != offset) absorb_before(*span);
    next = span->end();
    if (next == end) break;
  }
  return *occupy(*span);
}

Span& Heap::lend(Span& near, std::size_t offset, std::size_t size) {
  Span& span = *retire(take_at(near, offset, size).offset);
  span.state = State::lent;
  return span;
}

// An index by offset would cost every take and retire. Instead, a search walks down from the nearest live block that an
// earlier one passed, so no block is walked over twice.
Span& Heap::span_at(std::size_t offset) {
  if (Span* block = find(offset)) return *block;
  if (landmarks_.size() > 2 * live_.count()) landmarks_.clear();

  auto landmark = landmarks_.upper_bound(offset);
  while (landmark != landmarks_.end() && find(*landmark) == nullptr) landmark = landmarks_.erase(landmark);
  Span* span = landmark != landmarks_.end() ? find(*landmark) : top_;
  for (; span->offset > offset; span = span->before) {
    if (span->state == State::live) landmark = landmarks_.insert(landmark, span->offset);
  }
  return *span;
}

[[gnu::flatten]] Span& Heap::release(Span& span, SyncPoint sync_point, Merge merge) {
  const std::size_t absorbs = merge == Merge::absorb_clean ? std::max(span.size, always_absorbed) : 0;
  const auto joins = [&](const Span& other) {
    return other.is_free() && (other.sync_point.timeline == sync_point.timeline ||
                               (other.sync_point.timeline == no_timeline && other.size <= absorbs));
  };
  const auto inherit = [&](Span& other) {
    unlist(other);
    sync_point.epoch = std::max(sync_point.epoch, other.sync_point.epoch);
  };

  Span* merged = &span;
  while (merged->before != nullptr && joins(*merged->before)) {
    inherit(*merged->before);
    absorb_before(*merged);
  }
  while (joins(*merged->after)) {  // the last span is a gap
    merged = merged->after;
    inherit(*merged);
    absorb_before(*merged);
  }
  merged->sync_point = sync_point;
  enlist(*merged);
  return *merged;
}

void Heap::reclaim_completed(TimelineId timeline, std::uint64_t epoch) {
  if (free_bytes(timeline) == 0 || epoch < free_lists_[timeline]->oldest) return;
  std::uint64_t oldest = std::numeric_limits<std::uint64_t>::max();
  for (Span* span : free_spans(timeline)) {
    if (span->sync_point.epoch <= epoch) {
      unlist(*span);
      release(*span, SyncPoint{});
    } else {
      oldest = std::min(oldest, span->sync_point.epoch);
    }
  }
  free_lists_[timeline]->oldest = oldest;
}

Span& Heap::fill(std::size_t offset, std::size_t size) {
  invariant(offset + size <= capacity_, "memory lies within the heap");
  Span& gap = *gaps_.upper_bound(offset)->second;
  invariant(gap.offset <= offset && offset + size <= gap.end(), "memory is put only into a gap");

  Span* below = gap.before;
  if (offset != gap.offset) gaps_.emplace(offset, &split_front(gap, offset - gap.offset));
  Span* span = &gap;
  if (size == gap.size) {
    gaps_.erase(gap.end());
  } else {
    span = &split_front(gap, size);
  }
  relist(below);
  return release(*span, SyncPoint{});
}

void Heap::vacate(Span& span, std::size_t offset, std::size_t size) {
  Span* gap = &carve(span, offset, size);
  gap->state = State::gap;
  if (gap->before != nullptr && gap->before->is_gap()) {
    gaps_.erase(gap->offset);
    absorb_before(*gap);
  }
  if (gap->after->is_gap()) {
    gap = gap->after;
    absorb_before(*gap);
  }
  gaps_.emplace(gap->end(), gap);
  relist(gap->before);
}

std::vector<TimelineId> Heap::timelines() const {
  std::vector<TimelineId> found;
  for (TimelineId timeline = 0; timeline < free_lists_.size(); ++timeline) {
    if (free_bytes(timeline) != 0) found.push_back(timeline);
  }
  return found;
}

std::size_t Heap::largest_free(TimelineId timeline) const {
  if (free_bytes(timeline) == 0) return 0;
  const Span* last = frontier();
  return std::max(index(timeline).largest(), last != nullptr && last->sync_point.timeline == timeline ? last->size : 0);
}

std::vector<Span*> Heap::free_spans(TimelineId timeline, std::size_t size) const {
  if (free_bytes(timeline) == 0) return {};
  std::vector<Span*> spans = index(timeline).collect(size);
  if (Span* last = frontier(); last != nullptr && last->sync_point.timeline == timeline && last->size >= size) {
    spans.push_back(last);
  }
  return spans;
}

}  // namespace tidemark::detail
