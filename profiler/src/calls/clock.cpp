#include "tidemark/calls/clock.hpp"

#include <limits>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tidemark {
namespace {

bool counter_is_invariant() {
#ifdef __x86_64__
  constexpr unsigned power_management_leaf = 0x8000'0007;
  constexpr unsigned invariant_tsc = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(power_management_leaf, &unused, &unused, &unused, &features) != 0 &&
         (features & invariant_tsc) != 0;
#else
  return false;
#endif
}

struct Reading {
  std::uint64_t ticks = 0;
  std::uint64_t nanoseconds = 0;
};

}  // namespace

const Clock call_clock = Clock::calibrate();

Clock Clock::calibrate() noexcept {
  Clock clock;
  if (!counter_is_invariant()) return clock;

  // The tightest of several tries, as an interrupt may fall between the two clocks.
  const auto read_both = [] {
    Reading best;
    std::uint64_t best_gap = std::numeric_limits<std::uint64_t>::max();
    for (int i = 0; i < 8; ++i) {
      const Reading reading{.ticks = counter(), .nanoseconds = steady_nanoseconds()};
      if (const std::uint64_t gap = counter() - reading.ticks; gap < best_gap) {
        best = reading;
        best_gap = gap;
      }
    }
    return best;
  };

  // A reading is good to some 20 ns, so this span gives the rate to one part in 10,000.
  constexpr std::uint64_t span_nanoseconds = 200'000;
  const Reading first = read_both();
  Reading last = first;
  while (last.nanoseconds - first.nanoseconds < span_nanoseconds) last = read_both();

  clock.uses_counter_ = true;
  clock.scale_ = static_cast<std::uint64_t>((__uint128_t{last.nanoseconds - first.nanoseconds} << scale_bits) /
                                            (last.ticks - first.ticks));
  return clock;
}

}  // namespace tidemark
