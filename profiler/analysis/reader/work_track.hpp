#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "tidemark/recording/history.hpp"

namespace tidemark::recording {

/// Work on the devices, with the short pieces that end in the same cell of a stream joined into one mark.
class WorkTrack {
 public:
  WorkTrack() = default;
  /// Sorts them by stream and end first, so that all are joined that can be.
  WorkTrack(std::vector<WorkMark> marks, Time cell_width);

  /// In any order, though it is joined only to the stream's last short mark.
  void add(const WorkMark& mark);

  /// Returns how many marks are left.
  std::size_t downsample(Time cell_width);
  void forget_before(Time time);

  const std::vector<WorkMark>& marks() const noexcept { return marks_; }
  /// Those that overlap it.
  std::vector<WorkMark> marks_in(Interval interval) const;

 private:
  Time width_{1};
  std::vector<WorkMark> marks_;
  std::map<DeviceStream, std::size_t> open_;  ///< the place of each stream's last short mark
};

}  // namespace tidemark::recording
