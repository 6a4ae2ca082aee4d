#include "compute/navigator.hpp"

#include <algorithm>

namespace tidemark::viewer {
namespace {

constexpr Time shortest_view{200};
constexpr double seconds_to_play_a_view = 10;

Time length_of(Interval interval) { return interval.end - interval.begin; }
Time scaled(Time length, double factor) { return std::chrono::round<Time>(length * factor); }

}  // namespace

void Navigator::set_extent(Interval extent, bool growing) {
  extent_ = extent;
  growing_ = growing;
  cursor_ = following_ ? extent.end : std::clamp(cursor_, extent.begin, extent.end);
  if (view_) place_view(following_ ? extent.end : view_->begin, length_of(*view_));
  following_ = following_ && growing;
}

void Navigator::rest_at(Time time) {
  if (!placed_ && !growing_) cursor_ = std::clamp(time, extent_.begin, extent_.end);
}

void Navigator::play_for(double elapsed_seconds) {
  if (!playing_ || elapsed_seconds <= 0) return;
  const Interval shown = view();
  const Time step = scaled(length_of(shown), std::min(elapsed_seconds / seconds_to_play_a_view, 1.0));
  cursor_ += std::min(std::max(step, Time{1}), shown.end - cursor_);
  playing_ = cursor_ < shown.end;
}

Time Navigator::mark() const { return std::clamp(mark_.value_or(extent_.begin), extent_.begin, extent_.end); }

void Navigator::move_cursor(Time time) {
  pause();
  placed_ = true;
  cursor_ = std::clamp(time, extent_.begin, extent_.end);
  if (view_ && (cursor_ < view_->begin || cursor_ > view_->end)) {
    place_view(cursor_ - length_of(*view_) / 2, length_of(*view_));
  }
}

void Navigator::step_cursor(double fraction) {
  Time step = scaled(length_of(view()), fraction);
  if (step == Time{}) step = Time{fraction < 0 ? -1 : 1};
  move_cursor(cursor_ + std::min(step, extent_.end - cursor_));
}

void Navigator::go_to_end() {
  move_cursor(extent_.end);
  if (frozen_) show_all();
  following_ = growing_;
}

void Navigator::toggle_pause() {
  if (following_ || playing_) {
    move_cursor(cursor_);
  } else if (growing_) {
    go_to_end();
  } else {
    const Interval shown = view();
    move_cursor(cursor_ >= shown.begin && cursor_ < shown.end ? cursor_ : shown.begin);
    playing_ = true;
  }
}

void Navigator::zoom(double factor, Time about) {
  const Interval shown = view();
  if (seconds(shown) * factor >= seconds(extent_)) {
    show_all();
    return;
  }
  frozen_ = false;
  const Time length = std::max(scaled(length_of(shown), factor), shortest_view);
  const double fraction = std::clamp(fraction_of(shown, about), 0.0, 1.0);
  place_view(following_ ? extent_.end : about - scaled(length, fraction), length);
}

void Navigator::pan(double fraction) {
  if (!view_) return;
  const Interval shown = *view_;
  pause();
  place_view(shown.begin + scaled(length_of(shown), fraction), length_of(shown));
}

void Navigator::show(Interval interval) {
  pause();
  frozen_ = false;
  place_view(interval.begin, std::max(length_of(interval), shortest_view));
}

void Navigator::show_all() {
  view_.reset();
  frozen_ = false;
}

void Navigator::pause() {
  // A paused plot must hold still, though the history behind it goes on growing.
  if (following_ && !view_) {
    view_ = extent_;
    frozen_ = true;
  }
  following_ = false;
  playing_ = false;
}

void Navigator::place_view(Time begin, Time length) {
  length = std::min(length, length_of(extent_));
  begin = std::clamp(begin, extent_.begin, extent_.end - length);
  view_ = Interval{begin, begin + length};
}

}  // namespace tidemark::viewer
