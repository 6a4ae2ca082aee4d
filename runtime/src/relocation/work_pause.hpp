#pragma once

#include <chrono>
#include <string_view>

#include "ordering/timelines.hpp"

namespace tidemark::detail {

/// A time in which no work can touch a device's memory, except that which this thread queues.
///
/// First every other thread is kept from queueing work. Then an event is recorded for the whole context, which CUDA
/// defines to capture all its activity so far, and the host waits for it. The timeout is never what makes this safe: it
/// only ends a wait for work that needs one of the held threads.
class WorkPause {
 public:
  /// `unfinished` is the caller's to keep from one pause to the next. It has the work that has outlasted a timeout, so
  /// that a kernel which never ends is waited for only once.
  WorkPause(Timelines& timelines, std::chrono::nanoseconds timeout, Fences& unfinished);
  WorkPause(const WorkPause&) = delete;
  WorkPause& operator=(const WorkPause&) = delete;
  ~WorkPause();

  explicit operator bool() const { return obstacle_.empty(); }
  /// Why there is no pause, for people.
  std::string_view obstacle() const { return obstacle_; }

 private:
  std::string_view begin(std::chrono::nanoseconds timeout, Fences& unfinished);
  void release() noexcept;

  Timelines& timelines_;
  bool is_holding_ = false;
  std::string_view obstacle_;
};

}  // namespace tidemark::detail
