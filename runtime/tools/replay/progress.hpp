#pragma once

#include <chrono>
#include <string_view>

namespace tidemark::replay {

/// A status line on standard error, which stays silent for the first second. On a terminal it is redrawn in place and
/// erased at the end; elsewhere it is a new line every few seconds.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Whether it is time to show the status again. It costs one reading of the clock.
  bool is_due() const noexcept { return Clock::now() >= due_; }
  void show(std::string_view status);

 private:
  using Clock = std::chrono::steady_clock;

  bool terminal_;
  bool drawn_ = false;
  Clock::time_point due_;
};

}  // namespace tidemark::replay
