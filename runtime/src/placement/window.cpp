#include "placement/window.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace tidemark::detail {
namespace {

class WindowSearch {
 public:
  WindowSearch(const Heap& heap, BlockShape shape, const SearchScope& scope)
      : heap_{heap}, shape_{shape}, page_{scope.page_size}, effort_{scope.effort} {
    for (const TimelineId timeline : heap.timelines()) {
      if (timeline == no_timeline || scope.timelines(timeline)) timelines_.push_back(timeline);
    }
    if (!timelines_.empty())
      crowded_ = std::ranges::max(timelines_, {}, [&](TimelineId timeline) { return heap.index(timeline).count(); });
  }

  std::optional<Window> run() {
    for (const TimelineId timeline : timelines_) {
      if (timeline != crowded_) {
        for (Span* span : heap_.index(timeline).collect(0)) search_from(span);
      } else if (Span* span = heap_.index(timeline).best_fit(shape_.padded_size())) {
        search_stretch(span);
      }
    }
    if (reaches(heap_.frontier())) search_from(heap_.frontier());
    if (page_ != 0) search_gaps();
    return best_;
  }

 private:
  struct Step {
    Span* span;
    std::size_t gap_bytes_before;
  };

  bool reaches(const Span* span) const {
    if (span == nullptr) return false;
    return span->is_gap() ? page_ != 0
                          : span->is_free() && std::ranges::binary_search(timelines_, span->sync_point.timeline);
  }

  void search_gaps() {
    constexpr std::size_t quick_gaps = 256;
    for (std::size_t searched = 0; const auto& [end, gap] : heap_.gaps()) {
      search_from(gap);
      if (effort_ == Effort::thorough || ++searched != quick_gaps) continue;
      search_from(heap_.gaps().rbegin()->second);
      if (best_) return;
    }
  }

  /// A timeline's spans never touch, so every stretch of several spans has a seed: one that is not in the crowded
  /// timeline's index. Only a stretch's first seed searches it.
  void search_from(Span* seed) {
    Span* first = seed;
    while (reaches(first->before)) {
      first = first->before;
      if (first->is_gap() || first->sync_point.timeline != crowded_ || !first->indexed) return;
    }
    search_stretch(first);
  }

  void search_stretch(Span* first) {
    steps_.clear();
    std::size_t gap_bytes = 0;
    for (Span* span = first; reaches(span); span = span->after) {
      steps_.push_back({span, gap_bytes});
      if (span->is_gap()) gap_bytes += span->size;
    }
    start_ = first->offset;
    end_ = std::min(steps_.back().span->end(), heap_.capacity());
    if (end_ - start_ < shape_.size) return;

    // Sliding a window changes what it lacks only as an end crosses a boundary, so the best one has an end on one.
    for (const Step& step : steps_) {
      consider(round_up(step.span->offset, shape_.alignment));
      if (step.span->end() - start_ >= shape_.size) {
        consider(round_down(step.span->end() - shape_.size, shape_.alignment));
      }
    }
  }

  void consider(std::size_t offset) {
    if (offset < start_ || offset + shape_.size > end_) return;
    // Gaps are whole pages, so rounding outward adds just the pages that the window's ends lie in.
    const std::size_t missing = page_ == 0 ? 0
                                           : gap_bytes_below(round_up(offset + shape_.size, page_)) -
                                                 gap_bytes_below(round_down(offset, page_));
    const auto rank = std::tuple{missing, end_ - start_, offset};
    if (best_ && best_rank_ <= rank) return;
    best_ = Window{.first = step_at(offset).span, .offset = offset, .size = shape_.size, .missing = missing};
    best_rank_ = rank;
  }

  const Step& step_at(std::size_t offset) const {
    return *std::prev(std::ranges::upper_bound(steps_, offset, {}, [](const Step& step) { return step.span->offset; }));
  }

  std::size_t gap_bytes_below(std::size_t offset) const {
    offset = std::clamp(offset, start_, end_);
    const Step& step = step_at(offset);
    return step.gap_bytes_before + (step.span->is_gap() ? offset - step.span->offset : 0);
  }

  const Heap& heap_;
  BlockShape shape_;
  std::size_t page_;
  Effort effort_;
  std::vector<TimelineId> timelines_;  // in order
  TimelineId crowded_ = no_timeline;

  // The stretch being searched.
  std::vector<Step> steps_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;

  std::optional<Window> best_;
  std::tuple<std::size_t, std::size_t, std::size_t> best_rank_;
};

}  // namespace

std::optional<Window> find_window(const Heap& heap, BlockShape shape, const SearchScope& scope) {
  return WindowSearch{heap, shape, scope}.run();
}

}  // namespace tidemark::detail
