#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include <time.h>  // NOLINT(modernize-deprecated-headers): clock_gettime is POSIX's

namespace tidemark::frameworks::attribution {

/// Tells when an allocation should wake the Python package, which has no thread of its own, to look at the program's
/// models. Each request is answered once. Lock-free.
class Wakeups {
 public:
  void request_at_module_call() noexcept { at_module_call_ = true; }
  void request_after(std::chrono::nanoseconds delay) noexcept { deadline_ = now() + delay.count(); }

  /// Asked by an allocation inside a module's call.
  bool take_module_call() noexcept {
    return at_module_call_.load(std::memory_order_relaxed) && at_module_call_.exchange(false);
  }

  bool take_deadline() noexcept {
    std::int64_t deadline = deadline_.load(std::memory_order_relaxed);
    return deadline != never && now() >= deadline && deadline_.compare_exchange_strong(deadline, never);
  }

 private:
  static constexpr std::int64_t never = 0;

  /// This clock ticks every few milliseconds, and is several times cheaper to read than the exact one.
  static std::int64_t now() noexcept {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (time.tv_sec * std::nano::den) + time.tv_nsec;
  }

  std::atomic<bool> at_module_call_ = false;
  std::atomic<std::int64_t> deadline_ = never;
};

}  // namespace tidemark::frameworks::attribution
