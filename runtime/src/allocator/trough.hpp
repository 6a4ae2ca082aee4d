#pragma once

#include <cstddef>

namespace tidemark::detail {

/// Notices when a program is between two turns of a loop: its live bytes are back at their lowest since the peak last
/// rose by a sixteenth, or was reset.
///
/// Which stream each hole belongs to is left over from the turn before, so with several streams no two turns would
/// place their blocks alike, and each would need new pages or aliases. A pool that reclaims what it can at every trough
/// starts each turn from the same state, as far as the streams have finished their work.
class Trough {
 public:
  /// For each large request of a pool that several streams use, with the live bytes before it.
  bool is_reached(std::size_t live, std::size_t peak) {
    if (peak > peak_ + peak_ / 16 || peak < peak_) {
      peak_ = peak;
      lowest_ = live;
    }
    if (rest_ != 0) --rest_;
    if (live > lowest_) return false;
    lowest_ = live;
    return rest_ == 0;
  }

  /// Reclaiming has asked the driver about so many streams. A loop with very short turns must not pay that in each.
  void note_reclaimed(std::size_t streams) { rest_ = streams * requests_per_query; }

 private:
  static constexpr std::size_t requests_per_query = 256;

  std::size_t peak_ = 0;
  std::size_t lowest_ = 0;
  std::size_t rest_ = 0;  // requests until the next trough counts
};

}  // namespace tidemark::detail
