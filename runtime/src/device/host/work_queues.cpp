#include "device/host/work_queues.hpp"

#include <algorithm>
#include <atomic>
#include <string>
#include <system_error>
#include <utility>

#include "tidemark/error.hpp"

namespace tidemark::detail {

WorkQueues::Id WorkQueues::new_id() noexcept {
  static std::atomic<std::uint64_t> last = 0;
  return Id{++last};
}

WorkQueues::~WorkQueues() {
  {
    const std::scoped_lock lock{mutex_};
    closing_ = true;
  }
  queue_opened_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void WorkQueues::push(Id queue, std::function<void()> work) {
  const std::scoped_lock lock{mutex_};
  if (!queues_.contains(queue)) {
    if (workers_.size() == queues_.size()) start_worker();
    unclaimed_.push_back(queue);
    queue_opened_.notify_one();
  }
  queues_[queue].push_back({++last_ticket_, std::move(work)});
}

WorkQueues::Mark WorkQueues::mark(std::optional<Id> queue) const {
  const std::scoped_lock lock{mutex_};
  return {queue, last_ticket_};
}

bool WorkQueues::is_done(Mark mark) const {
  const std::scoped_lock lock{mutex_};
  return has_passed(mark);
}

void WorkQueues::wait(Mark mark) const {
  std::unique_lock lock{mutex_};
  task_finished_.wait(lock, [&] { return has_passed(mark); });
}

bool WorkQueues::has_passed(Mark mark) const {
  const auto is_past = [&](const auto& queue) { return queue.second.front().ticket > mark.ticket; };
  if (!mark.queue) return std::ranges::all_of(queues_, is_past);
  const auto queue = queues_.find(*mark.queue);
  return queue == queues_.end() || is_past(*queue);
}

void WorkQueues::start_worker() {
  try {
    workers_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    throw SystemError{std::string{"cannot start a thread for a stream: "} + error.what()};
  }
}

void WorkQueues::serve() {
  std::unique_lock lock{mutex_};
  while (true) {
    queue_opened_.wait(lock, [&] { return closing_ || !unclaimed_.empty(); });
    if (unclaimed_.empty()) return;
    const Id queue = unclaimed_.front();
    unclaimed_.pop_front();
    run(queue, lock);
  }
}

void WorkQueues::run(Id queue, std::unique_lock<std::mutex>& lock) {
  std::deque<Task>& tasks = queues_.at(queue);
  while (!tasks.empty()) {
    std::function<void()> work = std::move(tasks.front().work);
    lock.unlock();
    work();
    work = nullptr;  // what it captured goes outside the lock, and before anyone sees it done
    lock.lock();
    tasks.pop_front();
    task_finished_.notify_all();
  }
  queues_.erase(queue);
}

}  // namespace tidemark::detail
