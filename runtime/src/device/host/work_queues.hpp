#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>
#include <vector>

namespace tidemark::detail {

/// Any number of queues, each run in order and none held up by another.
///
/// A queue exists, and has a thread, only while it holds work. So there is nothing to create or destroy, and work runs
/// on when whoever queued it has gone.
class WorkQueues {
 public:
  enum class Id : std::uint64_t {};

  /// The work that had been pushed at some moment. As constructed, none.
  struct Mark {
    std::optional<Id> queue;  ///< empty for all of them
    std::uint64_t ticket = 0;
  };

  /// One that the process has not used before.
  static Id new_id() noexcept;

  WorkQueues() = default;
  WorkQueues(const WorkQueues&) = delete;
  WorkQueues& operator=(const WorkQueues&) = delete;
  /// Waits for all work.
  ~WorkQueues();

  /// Throws SystemError if it needs a thread and cannot start one.
  void push(Id queue, std::function<void()> work);

  Mark mark(std::optional<Id> queue = std::nullopt) const;
  bool is_done(Mark mark) const;
  /// Work may call this, to hold up its queue.
  void wait(Mark mark) const;

 private:
  struct Task {
    std::uint64_t ticket;  ///< rises with each push, over all queues
    std::function<void()> work;
  };

  bool has_passed(Mark mark) const;
  void start_worker();
  void serve();
  void run(Id queue, std::unique_lock<std::mutex>& lock);

  mutable std::mutex mutex_;
  mutable std::condition_variable task_finished_;
  std::condition_variable queue_opened_;
  std::uint64_t last_ticket_ = 0;
  std::unordered_map<Id, std::deque<Task>> queues_;  ///< none is empty: a running task stays at the front
  std::deque<Id> unclaimed_;
  std::vector<std::thread> workers_;  ///< at least one for each queue
  bool closing_ = false;
};

}  // namespace tidemark::detail
