#include "analysis/reader/reading_tracks.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

constexpr double no_reading = std::numeric_limits<double>::quiet_NaN();

}  // namespace

void ReadingTracks::append(std::vector<Point>& track, Point point, Resolution resolution) {
  if (!track.empty() && resolution.same_cell(track.back().time, point.time)) {
    track.back() = point;
  } else {
    track.push_back(point);
    ++size_;
  }
}

void ReadingTracks::add(SeriesId series, Time time, std::optional<double> value, Resolution resolution) {
  if (index_of(series) >= tracks_.size()) tracks_.resize(index_of(series) + 1);
  std::vector<Point>& track = tracks_[index_of(series)];
  const double last = track.empty() ? no_reading : track.back().value;
  const bool unchanged = value ? *value == last : std::isnan(last);
  if (!unchanged) append(track, {time, value.value_or(no_reading)}, resolution);
}

std::size_t ReadingTracks::downsample(Resolution resolution) {
  size_ = 0;
  for (std::vector<Point>& track : tracks_) {
    for (const Point& point : std::exchange(track, {})) append(track, point, resolution);
  }
  return size_;
}

void ReadingTracks::forget_before(Time time) {
  for (std::vector<Point>& track : tracks_) {
    const auto later = std::ranges::upper_bound(track, time, {}, &Point::time);
    if (later == track.begin()) continue;
    const auto holding = std::prev(later);
    size_ -= static_cast<std::size_t>(holding - track.begin());
    track.erase(track.begin(), holding)->time = time;
  }
}

std::vector<double> ReadingTracks::values(SeriesId series, const Steps& steps) const {
  std::vector<double> result(steps.count(), no_reading);
  if (index_of(series) >= tracks_.size()) return result;
  const std::vector<Point>& track = tracks_[index_of(series)];
  for (std::size_t step = 0; step < result.size(); ++step) {
    const auto later = std::ranges::upper_bound(track, steps[step].end, {}, &Point::time);
    if (later != track.begin()) result[step] = std::prev(later)->value;
  }
  return result;
}

}  // namespace tidemark::recording
