#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compute/colour_role.hpp"
#include "compute/timeline.hpp"

namespace tidemark::viewer {

/// Facts about a whole history, which do not depend on the cursor.
struct HistoryInfo {
  struct HeapChoice {
    HeapId id{};
    std::string name;
    std::uint64_t peak = 0;
  };

  std::uint64_t revision = 0;  ///< it has seen at least this one
  Shared<HeapModel> latest;
  Interval extent;
  std::vector<Interval> gaps;
  std::uint64_t events = 0;
  std::string command;            ///< without folders
  std::vector<HeapChoice> heaps;  ///< those that have been asked for anything

  // Of one heap.
  HeapId heap{};  ///< 0 if there is none
  std::string heap_name;
  History::Peak peak;
  std::vector<Time> ooms;
  ColourKey labels;
  StackBy stacking = StackBy::state;  ///< until the user chooses
  StackedCurve states;                ///< over the extent
};

/// With `heap` 0 it takes the main one. `revision` is one that the history has reached.
HistoryInfo history_info(const History& history, std::uint64_t revision, HeapId heap);

}  // namespace tidemark::viewer
