#include "analysis/reader/activity_track.hpp"

#include <algorithm>
#include <utility>

#include "model/rules.hpp"

namespace tidemark::recording {

void ActivityTrack::add(const ActivityMark& mark) {
  const bool is_short = mark.when.end - mark.when.begin < width_;
  Open& open = open_[static_cast<std::size_t>(mark.first.kind)];
  if (is_short && mark.when.end < open.cell_end) {
    ActivityMark& joined = marks_[open.place];
    joined.when = {std::min(joined.when.begin, mark.when.begin), std::max(joined.when.end, mark.when.end)};
    joined.count += mark.count;
    count_up(joined.bytes, mark.bytes);
    return;
  }
  if (is_short) {
    open = {.place = marks_.size(), .cell_end = mark.when.end - ((mark.when.end - origin_) % width_) + width_};
  }
  marks_.push_back(mark);
}

void ActivityTrack::add_from(const ActivityTrack& other, Interval interval, Time after) {
  for (const ActivityMark& mark : other.marks_) {
    if (mark.when.end > after && mark.when.end >= interval.begin && mark.when.begin <= interval.end) add(mark);
  }
}

std::size_t ActivityTrack::downsample(Time cell_width) {
  const ActivityTrack finer = std::exchange(*this, ActivityTrack{origin_, cell_width});
  add_from(finer, {-max_time, max_time});
  return marks_.size();
}

void ActivityTrack::forget_before(Time time) {
  const ActivityTrack longer = std::exchange(*this, ActivityTrack{origin_, width_});
  add_from(longer, {time, max_time});
}

}  // namespace tidemark::recording
