#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace tidemark::detail {

/// A point in a program's progress.
struct Progress {
  std::uint64_t allocated = 0;  ///< all the bytes so far
  std::chrono::steady_clock::time_point time;
};

/// A wait that doubles each time that it has turned out too short.
///
/// Its unit is the allocation of one limit's worth of bytes, which is of the order of a loop's turn whatever the
/// machine's speed. A program that allocates little is measured by the clock instead.
class Backoff {
 public:
  explicit Backoff(unsigned longest) : longest_{longest} {}

  /// Never true before twenty times the last cost has passed, unless the program has allocated enough. That bounds the
  /// share of time that a slow loop loses.
  bool is_over(const Progress& now, std::size_t limit) const {
    const auto by_clock = std::max<std::chrono::nanoseconds>(units_ * std::chrono::seconds{1}, 20 * cost_);
    return now.allocated - start_.allocated >= std::uint64_t{units_} * limit || now.time - start_.time >= by_clock;
  }
  bool is_zero() const { return units_ == 0; }
  unsigned longest() const { return longest_; }

  void restart(const Progress& now) { start_ = now; }
  void set(unsigned units) { units_ = std::min(units, longest_); }
  void lengthen() { set(std::max(1U, 2 * units_)); }
  void set_cost(std::chrono::nanoseconds cost) { cost_ = cost; }

 private:
  unsigned longest_;
  unsigned units_ = 0;
  Progress start_;
  std::chrono::nanoseconds cost_{};
};

}  // namespace tidemark::detail
