#pragma once

#include <chrono>
#include <thread>

namespace tidemark::detail {

/// Returns whether `is_done` has come true within `timeout`. It is for conditions that nobody signals.
template <class Condition>
bool poll_for(std::chrono::nanoseconds timeout, Condition is_done) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (!is_done()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{20});
  }
  return true;
}

}  // namespace tidemark::detail
