#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/recording/event.hpp"

// The evidence that leak verdicts are made from. It is counted in allocations and steps, and not in seconds, so a
// program gets the same verdict at any speed. Part of tidemark::reading.
namespace tidemark::recording {

/// How the live memory of one call path has risen. A call path is a heap with a whole stack, a module, a label and
/// scopes, where names that differ only in a counter are the same.
///
/// The path's live bytes are sampled just before each of its allocations. A stair is a level that no later sample has
/// been below. So temporaries leave no stairs, a leak leaves one in each repetition, and freeing everything at exit
/// removes none.
struct Staircase {
  struct Stair {
    std::uint64_t bytes = 0;
    std::uint64_t blocks = 0;
    // The part of those that the path had not freed by its last allocation.
    std::uint64_t kept_bytes = 0;
    std::uint64_t kept_blocks = 0;
    std::uint64_t allocation = 0;  ///< how many the path had made before the level was reached
    Time time{};
    // These count the stairs up to this one, including any that have been thinned out.
    std::uint64_t rank = 0;
    std::uint64_t steps = 0;  ///< only those that were the first in their step
  };

  /// What the rest of the program did while the path was allocating, and afterwards.
  struct Context {
    /// Other paths that allocated and freed between two of its stairs, and so are in the same loop.
    std::uint64_t companions = 0;
    bool captures_graphs = false;  ///< whether that loop does
    /// Whether that loop has gone on while the path's allocations stopped or became rare, as a cache's misses do.
    bool is_outlasted = false;
    /// Whether the user's line that it lies under has run only once or twice, so that the loop is a library's.
    bool is_in_one_call = false;
    std::uint64_t uploads = 0;       ///< from its first allocation to its last
    std::uint64_t downloads = 0;     ///< likewise, but only once the program has captured a graph
    bool precedes_steps = false;     ///< whether the program's first step ended after its last allocation
    bool precedes_a_loop = false;    ///< whether other work has been repeated since its last allocation
    bool is_released_early = false;  ///< whether its memory was freed, and other work has been repeated since
  };

  HeapId heap{};
  std::vector<OriginId> origins;  ///< never empty
  /// With '#' for their counters, if the origins differ in these.
  std::optional<std::string> label;
  std::optional<std::string> scopes;

  std::vector<Stair> stairs;  ///< rising. A long staircase is thinned out evenly
  /// Stairs up to this moment come from the ages of blocks, and their steps are only equal parts of the lost time.
  Time lost_until = Time::min();
  std::uint64_t allocations = 0;
  /// The most allocations that a stair, or a block under a stair, has lasted before the path gave it up and went on.
  std::uint64_t longest_life = 0;
  std::uint64_t most_blocks_since = 0;  ///< the allocation before which it first had its most live blocks
  std::uint64_t deepest_fall = 0;       ///< the most blocks by which a sample has been under an earlier one
  /// Whether any block has been a model's parameter, gradient or optimizer state, or in a graph's pool.
  bool is_model_state = false;
  std::uint64_t bytes_at_exit = 0;  ///< as the exit began, or else now
  Context context;
};

/// A path with fewer stairs shows no trend.
inline constexpr std::uint64_t min_stairs = 5;

/// For stairs that have been lowered: drops those that no longer rise, and counts the rest anew.
inline void drop_level_stairs(std::vector<Staircase::Stair>& stairs) {
  std::uint64_t dropped = 0;
  for (Staircase::Stair stair : std::exchange(stairs, {})) {
    if (!stairs.empty() && stair.bytes <= stairs.back().bytes) {
      ++dropped;
      continue;
    }
    stair.rank -= dropped;
    stair.steps = std::min(stair.steps, stair.rank);
    stairs.push_back(stair);
  }
}

}  // namespace tidemark::recording
