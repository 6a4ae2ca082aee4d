#pragma once

#include <cstddef>
#include <iterator>
#include <map>

#include "runtime/simulator/violations.hpp"

namespace tidemark::test {

/// The simulator's memory checker. As compute-sanitizer does, it judges work by the blocks shown when it is queued.
class Bounds {
 public:
  explicit Bounds(Violations& violations) : violations_{violations} {}

  void divide(const void* start, std::size_t bytes) { divided_.emplace(start, bytes); }

  void free(const void* start) {
    const auto allocation = divided_.extract(start);
    if (allocation && meets(shown_, start, allocation.mapped())) {
      violations_.add("the allocation at {} is freed with blocks shown in it", start);
    }
  }

  void show(const void* start, std::size_t bytes) {
    if (!covers(divided_, start, bytes) || meets(shown_, start, bytes)) {
      violations_.add("the block shown at {} overlaps another, or is in no divided allocation", start);
    }
    shown_.emplace(start, bytes);
  }

  void hide(const void* start) {
    if (shown_.erase(start) == 0) violations_.add("no block is shown at {}", start);
  }

  void check(const char* what, const void* start, std::size_t bytes) const {
    if (bytes != 0 && meets(divided_, start, bytes) && !covers(shown_, start, bytes)) {
      violations_.add("{} is out of bounds at {}", what, start);
    }
  }

 private:
  using Ranges = std::map<const void*, std::size_t>;  // sizes, by start

  static const void* end_of(const void* start, std::size_t bytes) { return static_cast<const char*>(start) + bytes; }
  /// Of the range before `next`, or null.
  static const void* end_before(const Ranges& ranges, Ranges::const_iterator next) {
    return next == ranges.begin() ? nullptr : end_of(std::prev(next)->first, std::prev(next)->second);
  }
  static bool meets(const Ranges& ranges, const void* start, std::size_t bytes) {
    return start < end_before(ranges, ranges.lower_bound(end_of(start, bytes)));
  }
  static bool covers(const Ranges& ranges, const void* start, std::size_t bytes) {
    return end_of(start, bytes) <= end_before(ranges, ranges.upper_bound(start));
  }

  Violations& violations_;
  Ranges divided_;
  Ranges shown_;
};

}  // namespace tidemark::test
