#pragma once

#include <cstddef>
#include <cstdint>

#include "tidemark/recording/staircase.hpp"

namespace tidemark::recording {

/// Keeps one call path's Staircase up to date from its own allocations and frees, in constant amortised time.
class StairBuilder {
 public:
  /// Returns whether the level before this allocation is a new stair. `step` is any number that differs between steps.
  bool allocate(std::uint64_t bytes, Time time, std::uint64_t step);
  void free(std::uint64_t bytes, Time born);

  // For blocks that come or go with no allocation or free: in a snapshot, or by being reassigned.
  void add(std::uint64_t bytes) noexcept;
  void remove(std::uint64_t bytes) noexcept;
  /// As `remove`, and takes the block out of the stairs too, as if it had never been this path's.
  void withdraw(std::uint64_t bytes, Time born);
  void remove_all() noexcept { live_bytes_ = live_blocks_ = 0; }

  std::uint64_t live_bytes() const noexcept { return live_bytes_; }
  std::uint64_t height() const noexcept { return staircase_.stairs.empty() ? 0 : staircase_.stairs.back().rank; }
  Staircase& staircase() noexcept { return staircase_; }
  const Staircase& staircase() const noexcept { return staircase_; }

 private:
  static constexpr std::size_t max_stairs = 64;

  void lower_to_present();
  void thin_out();

  Staircase staircase_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t live_blocks_ = 0;
  std::uint64_t step_of_top_ = 0;
  /// The longest life among the blocks that were freed since the last allocation. It counts only if another follows.
  std::uint64_t ended_life_ = 0;
};

}  // namespace tidemark::recording
