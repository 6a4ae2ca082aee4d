#pragma once

#include <cstdint>
#include <optional>

#include "tidemark/recording/history.hpp"
#include "tidemark/recording/staircase.hpp"

namespace tidemark::recording {

/// The part of a staircase that rises steadily, and is too old and too long to be temporaries.
struct Trend {
  std::uint64_t bytes = 0;  ///< that it has added, up to the path's last allocation
  std::uint64_t blocks = 0;
  std::uint64_t rises = 0;  ///< how many times it has added some
  std::uint64_t steps = 0;  ///< in how many different steps
  Interval when;
  Time proven_until{};  ///< later stairs are too young to tell from temporaries
  /// Whether a larger block keeps replacing a smaller one, as with `torch.cat`, rather than blocks adding up.
  bool replaces = false;
  bool has_one_size = false;  ///< whether the blocks that add up are equal, whatever the path's temporaries are
  bool has_filled = false;    ///< whether the path has since replaced those blocks, and has added no more
};

/// `is_mixed` says that the path stands for unrelated allocations, because the recording has no lines. A trend may then
/// be a small part of its rise.
std::optional<Trend> find_trend(const Staircase& staircase, bool is_mixed);

}  // namespace tidemark::recording
