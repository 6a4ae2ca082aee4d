#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "cli/run/earlier_recordings.hpp"
#include "cli/run/run_folder.hpp"
#include "cli/run/run_summary.hpp"

namespace tidemark::launcher {

/// Reads each process's recording when the process exits, on threads of its own. It deletes temporary recordings that
/// the summary will not name, and earlier runs' recordings that this run's replace. Thread-safe.
class SummaryCollector {
 public:
  SummaryCollector(const RunFolder& folder, EarlierRecordings& earlier);

  void add(run::Handshake process, bool has_ended);
  /// Whether all have been read by then.
  bool wait_for(std::chrono::milliseconds time);
  RunSummary summary();

 private:
  void read(const std::stop_token& stop);
  void summarise(const run::Handshake& process, bool has_ended);

  const RunFolder& folder_;
  EarlierRecordings& earlier_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::pair<run::Handshake, bool>> waiting_;
  std::size_t unread_ = 0;  ///< waiting, or being read
  RunSummary summary_;
  std::vector<std::jthread> readers_;  ///< last, so that they have ended before the rest goes
};

}  // namespace tidemark::launcher
