#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tidemark/recording/history.hpp"

// Time is divided in two ways: into the steps that a query asks for, and into the cells that the rollup stores.
namespace tidemark::recording {

/// An interval in equal steps, to the nearest nanosecond.
class Steps {
 public:
  Steps(Interval asked, std::size_t count) : count_{static_cast<std::int64_t>(count)} {
    interval_.begin = std::clamp(asked.begin, -max_time, max_time);
    interval_.end = std::clamp(asked.end, interval_.begin, max_time);
  }

  Interval interval() const noexcept { return interval_; }
  Time span() const noexcept { return interval_.end - interval_.begin; }
  std::size_t count() const noexcept { return static_cast<std::size_t>(count_); }
  /// Rounded up, so that `count` of them cover the interval.
  Time width() const noexcept { return (span() / std::max<std::int64_t>(count_, 1)) + Time{1}; }

  /// Where steps are shorter than a nanosecond, several are the same instant.
  Interval operator[](std::size_t step) const noexcept {
    const Time begin = begin_of(step);
    return {begin, step + 1 == count() ? interval_.end : std::max(begin, begin_of(step + 1) - Time{1})};
  }

 private:
  Time begin_of(std::size_t step) const noexcept {
    const auto number = static_cast<std::int64_t>(step);
    return interval_.begin + (span() / count_ * number) + (span() % count_ * number / count_);
  }

  Interval interval_;
  std::int64_t count_;
};

/// The width of the rollup's cells, a power of two nanoseconds. The rollup keeps only a few points in each cell.
class Resolution {
 public:
  Time width() const noexcept { return Time{std::int64_t{1} << shift_}; }
  bool same_cell(Time one, Time other) const noexcept { return (one.count() ^ other.count()) >> shift_ == 0; }
  /// At its finest, nothing is lost.
  bool resolves(const Steps& steps) const noexcept { return shift_ == 0 || width() <= steps.width() / 2; }

  /// If `size` is over `budget`, doubles the cells until `downsample`, which gives the new size, has made some room.
  void fit(std::size_t size, std::size_t budget, const auto& downsample) {
    if (size <= budget) return;
    while (size > budget / 4 * 3 && shift_ < coarsest) {
      ++shift_;
      size = downsample();
    }
  }

 private:
  static constexpr int coarsest = 62;  ///< one cell holds all time

  int shift_ = 0;
};

}  // namespace tidemark::recording
