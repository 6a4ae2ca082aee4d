#include <algorithm>
#include <functional>
#include <vector>

#include "tidemark/invariant.hpp"

#include "placement/heap.hpp"

namespace tidemark::detail {
namespace {

void validate_neighbours(const Span& span) {
  invariant(span.size != 0 && (span.offset | span.size) % min_alignment == 0, "spans are whole units of min_alignment");
  const Span* before = span.before;
  invariant(span.offset == (before != nullptr ? before->end() : 0), "spans cover the heap");
  if (before == nullptr) return;
  invariant(before->after == &span, "neighbours agree");
  invariant(!span.is_gap() || !before->is_gap(), "gaps merge");
  invariant(!span.is_free() || !before->is_free() || span.sync_point.timeline != before->sync_point.timeline,
            "a timeline's free neighbours merge");
}

}  // namespace

void Heap::validate() const {
  std::size_t spans = 0;
  std::size_t gaps = 0;
  std::size_t live = 0;
  std::vector<std::vector<const Span*>> free(free_lists_.size());
  for_each([&](const Span& span) {
    validate_neighbours(span);
    ++spans;
    if (span.is_gap()) {
      ++gaps;
      invariant(gaps_.contains(span.end()) && gaps_.at(span.end()) == &span, "every gap is listed");
    } else if (span.is_free()) {
      invariant(span.indexed == (&span != frontier()), "only the frontier is left out of the index");
      free.at(span.sync_point.timeline).push_back(&span);
    } else if (span.state == Span::State::live) {
      ++live;
      invariant(find(span.offset) == &span, "every live block can be found");
    }
  });
  invariant(top_->is_gap() && top_->end() == capacity_ + min_alignment, "the heap ends in a gap");
  invariant(gaps == gaps_.size() && live == live_.count(), "nothing else is listed");
  for (const Span* spare = unused_spans_; spare != nullptr; spare = spare->after) ++spans;
  invariant(spans == storage_.size(), "no span is lost");

  for (TimelineId timeline = 0; timeline < free_lists_.size(); ++timeline) {
    std::size_t bytes = 0;
    for (const Span* span : free[timeline]) {
      bytes += span->size;
      invariant(span->sync_point.epoch >= free_lists_[timeline]->oldest, "reclaim_completed misses nothing");
      if (!span->indexed) continue;
      const Span* fit = index(timeline).best_fit(span->size);
      invariant(fit != nullptr && fit->size == span->size && fit->offset <= span->offset, "the index is in order");
    }
    invariant(bytes == free_bytes(timeline), "a timeline's free bytes add up");
    std::vector<Span*> listed = free_spans(timeline);
    std::ranges::sort(listed, std::greater{}, &Span::offset);
    invariant(std::ranges::equal(listed, free[timeline]), "a timeline's free list holds just its free spans");
  }
}

}  // namespace tidemark::detail
