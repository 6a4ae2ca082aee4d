#pragma once

#include <chrono>
#include <cstdint>

#include "tidemark/api.hpp"

namespace tidemark {

/// The cheapest steady clock there is: the time-stamp counter where its rate is constant, else steady_clock.
class Clock {
 public:
  /// Spins for 0.2 ms, to measure the counter's rate.
  static Clock calibrate() noexcept;

  /// In ticks. Never 0.
  std::uint64_t now() const noexcept { return uses_counter_ ? counter() : steady_nanoseconds(); }

  /// Whether `counter` may stand in for `now`.
  bool uses_counter() const noexcept { return uses_counter_; }
  static std::uint64_t counter() noexcept {
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    return steady_nanoseconds();
#endif
  }

  std::uint64_t nanoseconds_between(std::uint64_t start, std::uint64_t end) const noexcept {
    if (end < start) [[unlikely]] {
      return 0;  // the thread moved to a core whose counter is a little behind
    }
    return static_cast<std::uint64_t>(__uint128_t{end - start} * scale_ >> scale_bits);
  }

 private:
  static constexpr int scale_bits = 32;

  static std::uint64_t steady_nanoseconds() noexcept {
    return static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                      std::chrono::nanoseconds{1});
  }

  bool uses_counter_ = false;
  std::uint64_t scale_ = std::uint64_t{1} << scale_bits;  ///< nanoseconds per tick, in fixed point
};

/// The one that times calls and stamps events. It is calibrated as the library loads.
TIDEMARK_API extern const Clock call_clock;

}  // namespace tidemark
