#include "placement/window.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

namespace tidemark::detail {
namespace {

class WindowSearch {
 public:
  WindowSearch(const Heap& heap, Shape shape, const Reach& reach)
      : heap_{heap}, shape_{shape}, page_{reach.page_size}, effort_{reach.effort} {
    for (const LaneId lane : heap.lanes()) {
      if (lane == no_lane || reach.lanes(lane)) lanes_.push_back(lane);
    }
    if (!lanes_.empty()) crowded_ = std::ranges::max(lanes_, {}, [&](LaneId lane) { return heap.index(lane).count(); });
  }

  std::optional<Window> run() {
    for (const LaneId lane : lanes_) {
      if (lane != crowded_) {
        for (Piece* piece : heap_.index(lane).collect(0)) search_from(piece);
      } else if (Piece* piece = heap_.index(lane).best_fit(shape_.padded_size())) {
        search_stretch(piece);
      }
    }
    if (reaches(heap_.frontier())) search_from(heap_.frontier());
    if (page_ != 0) search_gaps();
    return best_;
  }

 private:
  struct Step {
    Piece* piece;
    std::size_t gap_bytes_before;
  };

  bool reaches(const Piece* piece) const {
    if (piece == nullptr) return false;
    return piece->is_gap() ? page_ != 0 : piece->is_free() && std::ranges::binary_search(lanes_, piece->stamp.lane);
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

  /// A lane's pieces never touch, so every stretch of several pieces has a seed: one that is not in the crowded lane's
  /// index. Only a stretch's first seed searches it.
  void search_from(Piece* seed) {
    Piece* first = seed;
    while (reaches(first->before)) {
      first = first->before;
      if (first->is_gap() || first->stamp.lane != crowded_ || !first->indexed) return;
    }
    search_stretch(first);
  }

  void search_stretch(Piece* first) {
    steps_.clear();
    std::size_t gap_bytes = 0;
    for (Piece* piece = first; reaches(piece); piece = piece->after) {
      steps_.push_back({piece, gap_bytes});
      if (piece->is_gap()) gap_bytes += piece->size;
    }
    start_ = first->offset;
    end_ = std::min(steps_.back().piece->end(), heap_.capacity());
    if (end_ - start_ < shape_.size) return;

    // Sliding a window changes what it lacks only as an end crosses a boundary, so the best one has an end on one.
    for (const Step& step : steps_) {
      consider(round_up(step.piece->offset, shape_.alignment));
      if (step.piece->end() - start_ >= shape_.size) {
        consider(round_down(step.piece->end() - shape_.size, shape_.alignment));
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
    best_ = Window{.first = step_at(offset).piece, .offset = offset, .size = shape_.size, .missing = missing};
    best_rank_ = rank;
  }

  const Step& step_at(std::size_t offset) const {
    return *std::prev(
        std::ranges::upper_bound(steps_, offset, {}, [](const Step& step) { return step.piece->offset; }));
  }

  std::size_t gap_bytes_below(std::size_t offset) const {
    offset = std::clamp(offset, start_, end_);
    const Step& step = step_at(offset);
    return step.gap_bytes_before + (step.piece->is_gap() ? offset - step.piece->offset : 0);
  }

  const Heap& heap_;
  Shape shape_;
  std::size_t page_;
  Effort effort_;
  std::vector<LaneId> lanes_;  // in order
  LaneId crowded_ = no_lane;

  // The stretch being searched.
  std::vector<Step> steps_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;

  std::optional<Window> best_;
  std::tuple<std::size_t, std::size_t, std::size_t> best_rank_;
};

}  // namespace

std::optional<Window> find_window(const Heap& heap, Shape shape, const Reach& reach) {
  return WindowSearch{heap, shape, reach}.run();
}

}  // namespace tidemark::detail
