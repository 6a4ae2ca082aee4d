#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tidemark/runtime.hpp"

#include "tools/replay/progress.hpp"
#include "tools/replay/trace.hpp"

namespace tidemark::replay {

struct PassCost {
  std::chrono::duration<double> time{};  ///< of the events alone
  std::uint64_t driver_calls = 0;
};

struct PlayOptions {
  std::string trace_name;  ///< for the out-of-memory error
  std::uint32_t passes = 1;
};

/// Sends a trace through a Runtime, on streams of its own, and touches no block's bytes. Both must outlive it.
///
/// What the last pass leaves live, or a failed one, is never freed, so that reports and recordings show the trace's
/// leaks. Its memory goes with the Runtime.
class Player {
 public:
  Player(Runtime& runtime, const Trace& trace, PlayOptions options);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;

  /// Plays every pass, and returns what the last one cost. An OutOfMemory names the line and the pass.
  PassCost play();
  /// Instead of `play`: goes through the trace, makes each refused request in its place, and returns which of them fit.
  /// One that fits is freed at once, as the rest of the log was written without it.
  std::vector<bool> try_refused_requests();

 private:
  /// Plays the events from `first` up to `last`, and returns the time that they took.
  std::chrono::duration<double> play_events(std::size_t first, std::size_t last, std::uint32_t pass,
                                            Progress& progress);
  bool fits(std::size_t bytes, const Stream& stream);
  void apply(const Event& event);
  void free_live_blocks() noexcept;

  Runtime& runtime_;
  const Trace& trace_;
  PlayOptions options_;
  std::vector<Stream> streams_;
  std::vector<void*> blocks_;  ///< by slot; null unless live
};

}  // namespace tidemark::replay
