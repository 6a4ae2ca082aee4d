#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace tidemark::detail {

/// For a lock on the warm path. It costs one atomic instruction where a mutex costs two, because unlocking
/// wakes nobody: a waiter yields, and then naps.
class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      wait();
    }
  }
  bool try_lock() noexcept { return !locked_.exchange(true, std::memory_order_acquire); }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  [[gnu::noinline]] void wait() const noexcept {
    for (unsigned turn = 0; locked_.load(std::memory_order_relaxed); ++turn) {
      if (turn < 100) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds{50});
      }
    }
  }
  std::atomic<bool> locked_{false};
};

}  // namespace tidemark::detail
