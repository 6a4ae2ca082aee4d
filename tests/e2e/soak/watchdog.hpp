#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace tidemark::soak {

/// Keeps the first failure of any task, and aborts the process if a task hangs. It is thread-safe.
class Watchdog {
 public:
  static constexpr std::chrono::seconds patience{90};

  class Task {
   public:
    explicit Task(std::string name) : name_{std::move(name)} {}
    /// Says that the task has got further. `step` is a literal.
    void begin(const char* step);

   private:
    friend class Watchdog;
    const std::string name_;
    std::atomic<const char*> step_{"starting"};
    std::atomic<std::chrono::steady_clock::time_point> since_{std::chrono::steady_clock::now()};
  };

  Watchdog();

  /// Runs `work` on the calling thread. Whatever it throws is a failure.
  void run(std::string name, const std::function<void(Task&)>& work);
  void fail(std::string_view why);
  bool has_failed() const { return failed_.load(std::memory_order_relaxed); }
  std::string failure() const;

 private:
  void abort_if_stuck() const;

  mutable std::mutex mutex_;
  std::list<Task> tasks_;
  std::string failure_;
  std::atomic<bool> failed_{false};
  std::jthread thread_;  // last, so that it stops first
};

}  // namespace tidemark::soak
