#pragma once

#include <cstdint>
#include <vector>

#include "analysis/reader/snapshot/snapshot.hpp"

namespace tidemark::recording::snapshot {

/// One block, from its allocation to its free.
struct Lifetime {
  static constexpr Time before_trace{-1};

  ActiveBlock block;  ///< `pending` says how it was as the trace began
  Time born = before_trace;
  Time freed = Time::max();
};

/// Something that happened to a block, or another entry of the trace.
struct Change {
  enum class Kind : std::uint8_t { allocate, free, free_pending, settle, other };

  Time time{};
  std::uint32_t subject = 0;  ///< a place among the lifetimes, or for `other` in the trace
  Kind kind{};
};

struct Lifetimes {
  std::vector<Lifetime> all;
  /// In order. Applied to the blocks from before the trace, they lead exactly to the snapshot's blocks.
  std::vector<Change> changes;
};

/// A snapshot's blocks are its last state, and its trace may have lost any part of its start, so this works backwards.
/// Where the trace lacks an allocation or a free that must have happened, as when it was stopped early, one is added.
Lifetimes find_lifetimes(const Snapshot& snapshot);

}  // namespace tidemark::recording::snapshot
