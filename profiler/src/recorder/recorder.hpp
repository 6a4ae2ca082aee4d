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

/// The recorder writes the process's events to recordings and viewers. An event takes this path:
///
/// A reporter on one of the program's threads copies the event to that thread's queue (EventQueues). The recorder's
/// thread (Dispatcher) drains the queues (EventPipeline), converts each entry to the recording format (EventEncoder),
/// packs the results into chunks (EventWriter), and hands the chunks to each Output.
///
/// This class owns the recorder's thread, and lets other threads run requests on it. The thread runs only while there
/// is a recording or a socket. Thread-safe. A process has at most one Recorder, which is never destroyed; a forked
/// child does not use its parent's.
class Recorder {
 public:
  /// A caller stops waiting if the recorder's thread makes no progress for this long. A disk may hang, or a snapshot
  /// may be blocked on a lock.
  static constexpr std::chrono::seconds stall_timeout{5};

  /// The process's recorder, created on first use. Throws SystemError.
  static Recorder& of_process();
  /// Null if the recorder has not been created.
  static Recorder* if_any() noexcept;
  /// As events::flush, but without sampling the metrics first.
  static void catch_up() noexcept;

  /// Runs `request` on the recorder's thread, and waits for it. If the thread stalls, this returns early and the
  /// request runs later, so the request must own everything that it uses.
  void submit(std::function<void(Dispatcher&)> request);
  /// Samples the metrics, and then submits `request` if the thread is running. A failure becomes a diagnostic.
  void sample_and_submit(const std::function<void(Dispatcher&)>& request) noexcept;

 private:
  Recorder();

  void run() noexcept;
  /// Runs the pending requests. Returns false if the thread should exit.
  bool serve();

  Descriptor wake_;
  Sampler sampler_;
  std::atomic<std::uint64_t> progress_ = 0;
  Dispatcher dispatcher_{sampler_, progress_};  // used only on the recorder's thread

  std::mutex mutex_;
  std::condition_variable served_;
  std::deque<std::function<void(Dispatcher&)>> requests_;
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  std::optional<std::uint64_t> stuck_at_;  // the value of `progress_` when a caller last timed out
  bool has_thread_ = false;
};

}  // namespace tidemark::events
