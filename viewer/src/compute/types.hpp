#pragma once

#include <memory>

#include "tidemark/recording/history.hpp"

// This folder holds what the screens compute: plain functions from a HeapModel or a History to plain structs, with no
// ImGui. Unless a comment says otherwise, the texts in those structs have been made printable.
namespace tidemark::viewer {

using recording::HeapId;
using recording::HeapModel;
using recording::History;
using recording::Interval;
using recording::Time;

/// A result that no longer changes, so any thread may read it.
template <class Value>
using Shared = std::shared_ptr<const Value>;

/// In floating point, where no two times of a damaged recording can overflow.
inline double seconds(Time time) { return std::chrono::duration<double>{time}.count(); }
inline double seconds(Interval interval) { return seconds(interval.end) - seconds(interval.begin); }

/// The time that lies `fraction` of the way through, held within the interval.
inline Time time_within(Interval interval, double fraction) {
  if (!(fraction > 0)) return interval.begin;
  if (fraction >= 1) return interval.end;
  return interval.begin + std::chrono::round<Time>((interval.end - interval.begin) * fraction);
}

/// How far through the interval a time lies; below 0 or above 1 if it is outside.
inline double fraction_of(Interval interval, Time time) {
  return interval.end > interval.begin ? seconds({interval.begin, time}) / seconds(interval) : 0;
}

/// The order of a table's rows.
struct Order {
  std::size_t column = 0;
  bool descending = true;

  bool operator==(const Order&) const = default;
};

}  // namespace tidemark::viewer
