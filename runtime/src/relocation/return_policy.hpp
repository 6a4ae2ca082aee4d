#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>

#include "relocation/backoff.hpp"

namespace tidemark::detail {

/// Decides when overflowed memory may come back, and how much room it must leave.
///
/// At first it comes back as soon as there is room. If it then has to leave again, the program is in a loop whose peak
/// does not fit. From then on it comes back only if it would have fitted throughout a *window*, which doubles until it
/// covers a turn of the loop.
class ReturnPolicy {
 public:
  struct Reading {
    Progress progress;
    std::size_t demand = 0;  ///< the live bytes that are awake, wherever they are
    std::size_t limit = 0;
  };

  /// `cost` is how long the move took.
  void note_overflow(const Reading& now, std::chrono::nanoseconds cost) {
    const std::uint64_t recent = std::uint64_t{window_.longest()} * now.limit;
    if (last_return_ && now.progress.allocated - last_return_->allocated < recent) window_.lengthen();
    if (now.progress.allocated - last_overflow_.allocated >= recent) window_.set(0);
    last_return_.reset();
    last_overflow_ = now.progress;
    window_.set_cost(cost);
    open_window(now);
  }
  /// For memory that has gone at a low point of a loop, and would fit again at once.
  void expect_loop() { window_.set(window_.longest()); }
  void note_return(const Reading& now) { last_return_ = now.progress; }
  /// A return has been tried in vain, at that cost.
  void note_failure(std::chrono::nanoseconds cost) {
    window_.lengthen();
    window_.set_cost(cost);
  }
  /// Forgets the past, as when the limit has been raised.
  void reset() { *this = {}; }

  /// Takes a reading, as must be done just after every free. At the end of a window, it returns the demand to leave
  /// room for.
  std::optional<std::size_t> observe(const Reading& now) {
    // Only allocations lie between the previous free and this one.
    peak_ = std::max(peak_, last_.demand + (now.progress.allocated - last_.progress.allocated));
    last_ = now;
    if (!window_.is_over(now.progress, now.limit)) return std::nullopt;
    const std::size_t demand = window_.is_zero() ? now.demand : peak_;
    open_window(now);
    return demand;
  }

 private:
  void open_window(const Reading& now) {
    window_.restart(now.progress);
    last_ = now;
    peak_ = now.demand;
  }

  Backoff window_{8};
  Reading last_;
  std::size_t peak_ = 0;
  Progress last_overflow_;
  std::optional<Progress> last_return_;  // since the last overflow
};

}  // namespace tidemark::detail
