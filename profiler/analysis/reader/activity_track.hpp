#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "tidemark/recording/history.hpp"

namespace tidemark::recording {

/// Activities, with the short ones of a kind that end in the same cell joined into one mark.
class ActivityTrack {
 public:
  /// The cells are counted from `origin`.
  explicit ActivityTrack(Time origin = {}, Time cell_width = Time{1}) : origin_{origin}, width_{cell_width} {}

  /// Short ones must come in the order in which they end.
  void add(const ActivityMark& mark);
  /// Adds those of another track that overlap `interval`, and end after `after`.
  void add_from(const ActivityTrack& other, Interval interval, Time after = Time::min());

  /// Returns how many marks are left.
  std::size_t downsample(Time cell_width);
  void forget_before(Time time);

  const std::vector<ActivityMark>& marks() const noexcept { return marks_; }

 private:
  static constexpr std::size_t kind_count = static_cast<std::size_t>(Activity::Kind::spill) + 1;

  /// A mark that others may still join.
  struct Open {
    std::size_t place = 0;
    Time cell_end = Time::min();  ///< the first time that is past its cell
  };

  Time origin_;
  Time width_;
  std::vector<ActivityMark> marks_;
  std::array<Open, kind_count> open_;
};

}  // namespace tidemark::recording
