#include "analysis/reader/work_track.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace tidemark::recording {

WorkTrack::WorkTrack(std::vector<WorkMark> marks, Time cell_width) : width_{cell_width} {
  std::ranges::sort(marks, {}, [](const WorkMark& mark) { return std::pair{mark.stream, mark.when.end}; });
  for (const WorkMark& mark : marks) add(mark);
}

void WorkTrack::add(const WorkMark& mark) {
  if (mark.longest.duration >= width_) return marks_.push_back(mark);
  const auto [open, is_first] = open_.try_emplace(mark.stream);
  if (is_first || marks_[open->second].when.end / width_ != mark.when.end / width_) {
    open->second = marks_.size();
    return marks_.push_back(mark);
  }

  WorkMark& joined = marks_[open->second];
  joined.when = {std::min(joined.when.begin, mark.when.begin), std::max(joined.when.end, mark.when.end)};
  if (mark.longest.duration > joined.longest.duration) joined.longest = mark.longest;
  joined.count += mark.count;
  joined.busy = std::min(std::min(joined.busy, max_time) + std::min(mark.busy, max_time), max_time);
  joined.reported_at = std::max(joined.reported_at, mark.reported_at);
}

std::size_t WorkTrack::downsample(Time cell_width) {
  *this = WorkTrack{std::move(marks_), cell_width};
  return marks_.size();
}

void WorkTrack::forget_before(Time time) { *this = WorkTrack{marks_in({time, max_time}), width_}; }

std::vector<WorkMark> WorkTrack::marks_in(Interval interval) const {
  std::vector<WorkMark> found;
  std::ranges::copy_if(marks_, std::back_inserter(found), [&](const WorkMark& mark) {
    return mark.when.end >= interval.begin && mark.when.begin <= interval.end;
  });
  return found;
}

}  // namespace tidemark::recording
