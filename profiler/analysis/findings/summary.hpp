#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/findings.hpp"
#include "tidemark/recording/source.hpp"
#include "tidemark/recording/stacks.hpp"

#include "analysis/findings/peaks.hpp"

namespace tidemark::command {

/// What `report`, `diff` and `check` know of a whole recording, or of a running program so far.
struct Summary {
  struct Peak : DevicePeak {
    std::vector<recording::Owner> owners;  ///< at the highest moment that was recorded
    /// The most that its heaps can have held together before the recording's start. 0 for a lone heap, whose own
    /// counter covers that time.
    std::uint64_t earlier_bound = 0;
  };
  struct Leak {
    std::string heap;
    recording::Owner owner;
  };

  /// Reads all of a file, or a running program's present state.
  explicit Summary(std::string_view target, std::size_t max_bytes = recording::History::default_max_bytes);

  bool is_running() const noexcept { return status.state != recording::Source::State::finished; }
  /// Whether it goes on to the program's end, so that what is live there has leaked.
  bool reaches_end() const noexcept { return !is_running() && !status.truncated; }
  /// Of the fullest device.
  std::uint64_t peak_live_bytes() const noexcept { return peaks.empty() ? 0 : peaks.front().bytes; }
  CallStats::Seconds duration() const noexcept { return extent.end - extent.begin; }
  /// Empty if none was recorded.
  std::vector<recording::Frame> stack_of(recording::OriginId origin) const;

  std::string name;
  recording::Source::Status status;
  recording::Interval extent;
  std::uint64_t events = 0;
  std::shared_ptr<const recording::HeapModel> end;

  std::vector<Peak> peaks;  ///< the highest first
  std::vector<Leak> leaks;  ///< what is live at the end in heaps of every kind, the most first
  std::vector<Leak> held;   ///< apart from this, which had stopped growing in a heap that is `held_at_exit`

  // Summed over the heaps of device memory.
  std::uint64_t allocations = 0;
  std::uint64_t frees = 0;
  std::uint64_t leaked_bytes = 0;
  /// In pinned memory and the other kinds.
  std::uint64_t leaked_host_bytes = 0;
  /// Of every kind.
  std::uint64_t held_bytes = 0;

 private:
  mutable recording::StackResolver resolver_;
};

/// Those that have ever had a block or any memory.
std::vector<recording::HeapFigures> used_heaps(const recording::HeapModel& model);
/// Over all heaps.
std::uint64_t unmatched_events(const recording::HeapModel& model);
/// It may be more than the refusals that the model keeps.
std::uint64_t oom_count(const recording::HeapModel& model);

}  // namespace tidemark::command
