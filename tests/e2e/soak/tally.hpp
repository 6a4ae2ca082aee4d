#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tidemark/runtime.hpp"

namespace tidemark::soak {

enum class Count : std::uint8_t {
  steps,
  verified_bytes,
  streams,
  blocks,
  stitched_blocks,
  blocks_from_others,
  buffers,
  workspace_cycles,
  ops,
  ooms,
  audits,
  scrapes,
  recordings,
  whole_recordings,
  viewers_finished,
  viewers_killed,
  viewers_stopped,
  end,
};

/// What the soak has done. Any thread may add to it, which orders nothing.
class Tally {
 public:
  void add(Count count, std::uint64_t amount = 1) {
    counts_[static_cast<std::size_t>(count)].fetch_add(amount, std::memory_order_relaxed);
  }

  /// Prints these figures and the runtime's. If `all_expected`, throws if anything never happened.
  void print(const Runtime& runtime, bool all_expected) const;

 private:
  std::uint64_t operator[](Count count) const { return counts_[static_cast<std::size_t>(count)]; }

  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Count::end)> counts_{};
};

}  // namespace tidemark::soak
