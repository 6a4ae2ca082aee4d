#pragma once

#include <optional>

#include "compute/types.hpp"

namespace tidemark::viewer {

/// Where the user is in time: the cursor, the mark that growth is measured from, and the stretch that plots show.
/// All three stay within the extent.
class Navigator {
 public:
  /// While the history is `growing`, the cursor follows its end until it is moved or paused.
  void set_extent(Interval extent, bool growing);
  /// Moves the cursor only if nobody has yet, and the history is complete.
  void rest_at(Time time);
  /// Moves a playing cursor on by this much of the user's time.
  void play_for(double elapsed_seconds);

  Interval extent() const { return extent_; }
  Interval view() const { return view_.value_or(extent_); }
  Time cursor() const { return cursor_; }
  /// The start, until it is set.
  Time mark() const;
  bool has_mark() const { return mark_.has_value(); }
  bool following() const { return following_; }
  bool playing() const { return playing_; }

  /// Pauses, and brings the time into view.
  void move_cursor(Time time);
  /// By a fraction of the view, and by at least a nanosecond.
  void step_cursor(double fraction);
  /// Follows the end again if the history is growing.
  void go_to_end();
  /// Pauses or resumes a growing history, and plays a complete one through the view.
  void toggle_pause();
  void set_mark(std::optional<Time> mark) { mark_ = mark; }

  /// A factor below 1 shows less. `about` keeps its place, unless the view is following the end.
  void zoom(double factor, Time about);
  /// By a fraction of the view. It pauses.
  void pan(double fraction);
  /// It pauses.
  void show(Interval interval);
  void show_all();

 private:
  void pause();
  void place_view(Time begin, Time length);

  Interval extent_;
  std::optional<Interval> view_;  ///< nothing for the whole extent, however it grows
  std::optional<Time> mark_;
  Time cursor_{};
  bool growing_ = true;
  bool following_ = true;
  bool playing_ = false;
  bool placed_ = false;  ///< whether the user has moved the cursor
  bool frozen_ = false;  ///< whether the view is set only because of a pause
};

}  // namespace tidemark::viewer
