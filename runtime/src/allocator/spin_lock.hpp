#pragma once

#include <atomic>
#include <thread>

namespace tidemark::detail {

/// For a lock that is rarely contended and never held across a driver call. It costs one atomic instruction where a
/// mutex costs two.
class SpinLock {
 public:
  void lock() noexcept {
    while (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      while (locked_.load(std::memory_order_relaxed)) std::this_thread::yield();
    }
  }
  void unlock() noexcept { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_{false};
};

}  // namespace tidemark::detail
