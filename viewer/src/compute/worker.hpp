#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "compute/types.hpp"

namespace tidemark::viewer {

/// Runs jobs away from the thread that draws. Thread-safe.
class Worker {
 public:
  /// `wake` is called after each job, on the thread that ran it.
  explicit Worker(std::function<void()> wake = [] {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Waits for the jobs that have begun, and drops the rest.
  ~Worker();

  void post(std::function<void()> job);
  /// Lets go of a value in the background, since freeing a million blocks takes longer than a frame.
  void retire(Shared<void> value);

  /// How many jobs there have ever been.
  std::uint64_t posted() const;
  bool idle() const;
  void wait_until_idle() const;
  /// What the last job to throw said, or nothing.
  std::string failure() const;
  /// Throws that again, if a job has thrown.
  void rethrow_failure() const;

 private:
  void serve();

  std::function<void()> wake_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  std::uint64_t posted_ = 0;
  std::uint64_t finished_ = 0;
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;  ///< last, so that they are joined before the rest goes
};

}  // namespace tidemark::viewer
