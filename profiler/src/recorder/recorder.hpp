#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>

#include "base/system.hpp"
#include "recorder/dispatcher.hpp"
#include "recorder/sampler.hpp"

namespace tidemark::events {

/// The way to the recorder's thread, which runs only while there is a recording or a socket. Thread-safe.
///
/// A process has at most one. It is never destroyed, and a forked child forgets its parent's.
class Recorder {
 public:
  /// A caller gives up on a thread that has got no further in this time: a disk may hang, or a snapshot wait for a
  /// lock.
  static constexpr std::chrono::seconds stall_timeout{5};

  /// Made on first use. Throws SystemError.
  static Recorder& of_process();
  /// Null if there has been no use.
  static Recorder* if_any() noexcept;
  /// As `flush`, without a reading.
  static void catch_up() noexcept;

  /// Has the thread do something, and waits for that. It may run later if the thread is stuck, so it owns what it uses.
  void submit(std::function<void(Dispatcher&)> request);
  /// The same after a reading of the metrics, and any problem is a diagnostic.
  void sample_and_submit(const std::function<void(Dispatcher&)>& request) noexcept;

 private:
  Recorder();

  void run() noexcept;
  /// Runs the requests that are waiting. False if the thread is to end.
  bool serve();

  Descriptor wake_;
  Sampler sampler_;
  std::atomic<std::uint64_t> progress_ = 0;
  Dispatcher dispatcher_{sampler_, progress_};  // only the thread uses it

  std::mutex mutex_;
  std::condition_variable served_;
  std::deque<std::function<void(Dispatcher&)>> requests_;
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::optional<std::uint64_t> stuck_at_;  // the progress at which somebody gave up
  bool has_thread_ = false;
};

}  // namespace tidemark::events
