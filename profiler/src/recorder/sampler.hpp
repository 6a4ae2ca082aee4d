#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/events/heap_reporter.hpp"

namespace tidemark::events {

/// The process's metrics at one moment.
struct Readings {
  /// A metric and its labels.
  using Name = std::pair<std::string, std::vector<std::pair<std::string, std::string>>>;

  Moment moment;
  std::vector<std::pair<Name, double>> values;
};

/// Reads the process's metrics a few times a second. A reading waits for allocators' locks and for the driver, so the
/// sampler has a thread of its own, and does not delay events. Thread-safe, and never destroyed.
class Sampler {
 public:
  static constexpr std::chrono::milliseconds period{250};

  /// The first reading begins at once.
  void start();
  void stop();

  /// Requests a new reading and waits for it, with a timeout.
  void refresh();
  /// Removes and returns the latest reading, if there is a new one.
  std::optional<Readings> take();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool on_ = false;
  bool has_thread_ = false;
  bool overdue_ = false;  // whether a caller has timed out on the reading in progress
  // Counts of readings.
  std::uint64_t asked_ = 0;
  std::uint64_t begun_ = 0;
  std::uint64_t finished_ = 0;
  std::optional<Readings> latest_;
};

}  // namespace tidemark::events
