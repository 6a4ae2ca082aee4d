#pragma once

#include <vector>

#include "tidemark/recording/history.hpp"
#include "tidemark/recording/owners.hpp"

// Which live blocks are a leak, for the viewer and the reports alike. Part of tidemark::reading.
// A leak under "step 0", "step 1" and many more is one owner, under "step #".
namespace tidemark::recording {

/// The owners whose live blocks date from all along `work`, the most bytes first. It suits a program that still runs.
std::vector<Owner> growing_owners(const HeapModel& model, HeapId heap, Interval work);

/// When a program that has ended last did anything that was recorded, before the time that it took to exit.
Time end_of_work(const History& history, const HeapModel& latest);

/// Both have the most bytes first.
struct Leftovers {
  std::vector<Owner> leaked;
  std::vector<Owner> held;
};
/// The owners of a heap at the program's end. They have all leaked, unless the heap is `held_at_exit`: then only those
/// whose blocks kept coming until the end of the work have.
Leftovers leftovers(const HeapModel& model, HeapId heap, Time end_of_work);

}  // namespace tidemark::recording
