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

/// Reads the metrics a few times a second. That waits for allocators' locks and for the driver, so it has a thread of
/// its own, and events flow meanwhile. Thread-safe, and never destroyed.
class Sampler {
 public:
  static constexpr std::chrono::milliseconds period{250};

  /// The first reading begins at once.
  void start();
  void stop();

  /// Waits for a reading that begins after this call, though not for ever.
  void refresh();
  /// The latest reading, once.
  std::optional<Readings> take();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  bool on_ = false;
  bool has_thread_ = false;
  bool overdue_ = false;  // whether somebody has given up on the reading in progress
  // These count readings.
  std::uint64_t asked_ = 0;
  std::uint64_t begun_ = 0;
  std::uint64_t finished_ = 0;
  std::optional<Readings> latest_;
};

}  // namespace tidemark::events
