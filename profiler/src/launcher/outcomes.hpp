#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "launcher/outcome.hpp"
#include "launcher/run_folder.hpp"

namespace tidemark::launcher {

/// What a run's processes have come to. Its size is bounded, however many there were.
struct Tally {
  static constexpr std::size_t most_kept = 64;

  void add(Outcome outcome);

  std::vector<Outcome> fullest;  ///< of those that are not idle, the highest peak first
  std::size_t active = 0;
  std::size_t idle = 0;
  std::size_t recordings = 0;
};

/// Reads each process's recording as it ends, on threads of its own, and then discards a temporary one. Thread-safe.
class Outcomes {
 public:
  explicit Outcomes(const RunFolder& folder);

  void add(run::Greeting process, bool has_ended);
  /// Whether all have been read by then.
  bool wait_for(std::chrono::milliseconds time);
  Tally tally();

 private:
  void read(const std::stop_token& stop);

  const RunFolder& folder_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::pair<run::Greeting, bool>> waiting_;
  std::size_t unread_ = 0;  ///< waiting, or being read
  Tally tally_;
  std::vector<std::jthread> readers_;  ///< last, so that they have ended before the rest goes
};

}  // namespace tidemark::launcher
