#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

/// What a GPU ran on one stream, or on several that share a lane.
struct StreamLane {
  struct Mark {
    recording::WorkMark work;
    std::string name;  ///< of the longest, like the rest
    std::string op;
    SiteText site;
    double fullness = 1;  ///< how much of its time, or of a step if that is more, the stream was busy
  };

  std::string name;
  std::string whole_name;  ///< with the device and the number
  std::vector<Mark> marks;
  std::uint64_t count = 0;
  double busy_seconds = 0;
};

/// A lane for each stream that has had work anywhere in the history. Past `most` lanes, the least busy share the last.
std::vector<StreamLane> stream_lanes(const History& history, const HeapModel& latest, Interval interval,
                                     std::size_t steps, std::size_t most);

}  // namespace tidemark::viewer
