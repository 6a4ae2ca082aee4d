#include "e2e/soak/watchdog.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::soak {

// Relaxed, so that being watched orders no two threads and hides no race.
void Watchdog::Task::begin(const char* step) {
  step_.store(step, std::memory_order_relaxed);
  since_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
}

Watchdog::Watchdog()
    : thread_{[this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          abort_if_stuck();
          std::this_thread::sleep_for(std::chrono::milliseconds{100});
        }
      }} {}

void Watchdog::run(std::string name, const std::function<void(Task&)>& work) {
  std::unique_lock lock{mutex_};
  const auto task = tasks_.emplace(tasks_.end(), std::move(name));
  lock.unlock();
  try {
    work(*task);
  } catch (const std::exception& error) {
    fail(fmt::format("{}, {}: {}", task->name_, task->step_.load(), error.what()));
  }
  lock.lock();
  tasks_.erase(task);
}

void Watchdog::fail(std::string_view why) {
  const std::scoped_lock lock{mutex_};
  if (!failed_.exchange(true)) failure_ = why;
}

std::string Watchdog::failure() const {
  const std::scoped_lock lock{mutex_};
  return failure_;
}

void Watchdog::abort_if_stuck() const {
  const std::scoped_lock lock{mutex_};
  const auto now = std::chrono::steady_clock::now();
  if (std::ranges::none_of(tasks_, [&](const Task& task) { return now - task.since_.load() > patience; })) return;
  fmt::print(stderr, "The soak FAILED: it hangs. {}\n", failure_);
  for (const Task& task : tasks_) {
    fmt::print(stderr, "  {}: {}, for {}\n", task.name_, task.step_.load(), format_duration(now - task.since_.load()));
  }
  std::abort();  // for the stacks in the core dump
}

}  // namespace tidemark::soak
