#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "tidemark/recording/event.hpp"

#include "analysis/reader/steps.hpp"

namespace tidemark::recording {

/// Every series over time: the last value of each cell in which it has changed.
class ReadingTracks {
 public:
  /// The series must be one that a model has accepted.
  void add(SeriesId series, Time time, std::optional<double> value, Resolution resolution);

  std::size_t size() const noexcept { return size_; }
  /// Returns the new size.
  std::size_t downsample(Resolution resolution);
  void forget_before(Time time);

  std::vector<double> values(SeriesId series, const Steps& steps) const;

 private:
  struct Point {
    Time time{};
    double value = 0;  ///< NaN for none
  };

  void append(std::vector<Point>& track, Point point, Resolution resolution);

  std::vector<std::vector<Point>> tracks_;
  std::size_t size_ = 0;
};

}  // namespace tidemark::recording
