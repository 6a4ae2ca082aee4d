#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "tidemark/recording/staircase.hpp"

namespace tidemark::recording {

/// Keeps one call path's Staircase up to date from its own allocations and frees, in constant amortised time.
class StairBuilder {
 public:
  /// Returns whether the level before this allocation is a new stair. `step` is any number that differs between steps.
  bool allocate(std::uint64_t bytes, Time time, std::uint64_t step, OriginId origin);
  void free(std::uint64_t bytes, Time born, OriginId origin);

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
  /// The staircase with all that is known by now, to judge it by. It must have a stair.
  Staircase result() const;

 private:
  static constexpr std::size_t max_stairs = 64;
  static constexpr std::size_t max_threads = 256;

  /// A thread's newest block on the path, by its origin. If the thread frees that and allocates again, it was a
  /// temporary, however far other threads got meanwhile. If it never comes back, the block may have been a cache's
  /// entry.
  struct Newest {
    Time born{};
    std::uint64_t life = 0;      ///< once it has been freed
    std::uint64_t ended_at = 0;  ///< the path's count of allocations then
  };

  struct GoneBlock {
    std::uint64_t bytes = 0;
    Time born{};
  };

  void note_newest(OriginId origin, Time time);
  void note_blocks();
  void note_gone_blocks();
  void lower_to_present();
  void thin_out();

  Staircase staircase_;
  std::uint64_t live_bytes_ = 0;
  std::uint64_t live_blocks_ = 0;
  std::uint64_t most_blocks_ = 0;
  std::uint64_t step_of_top_ = 0;
  /// The longest life among the blocks that were freed since the last allocation. It counts only if another follows.
  std::uint64_t ended_life_ = 0;
  /// Those that have left the stairs since the last allocation. They too count only if another follows.
  std::vector<GoneBlock> gone_;
  std::uint64_t blocks_at_last_arrival_ = 0;  ///< the live ones when a thread last allocated here for the first time
  std::uint64_t longest_temporary_ = 0;       ///< the longest life of a Newest whose thread has come back
  std::map<OriginId, Newest> newest_;  ///< only once the path has several origins, and for the first `max_threads`
};

}  // namespace tidemark::recording
