#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "tidemark/call.hpp"
#include "tidemark/tally.hpp"

namespace tidemark {

// The histogram's bounds are the powers of two from 32 ns to 17 s.
inline constexpr std::uint64_t first_bound_nanoseconds = 32;
inline constexpr std::size_t bound_count = 30;

constexpr std::size_t bucket_of(std::uint64_t nanoseconds) noexcept {
  const std::uint64_t multiples = (std::max<std::uint64_t>(nanoseconds, 1) - 1) / first_bound_nanoseconds;
  return std::min(static_cast<std::size_t>(std::bit_width(multiples)), bound_count);
}

/// One call's figures on one thread. Times are in nanoseconds.
struct Figures {
  Tally<std::uint64_t> untimed;
  Tally<std::uint64_t> errors;
  Tally<std::uint64_t> total;
  Tally<std::uint64_t> maximum;
  Tally<double> squares;
  std::array<Tally<std::uint64_t>, bound_count + 1> buckets;

  void record(std::uint64_t nanoseconds) noexcept {
    const auto time = static_cast<double>(nanoseconds);
    total.add(nanoseconds);
    squares.add(time * time);
    if (nanoseconds > maximum.get()) maximum.set(nanoseconds);
    buckets[bucket_of(nanoseconds)].add(1);
  }
};

/// Every call's figures on one thread. When the thread ends, a later one carries on in the same figures, so nothing is
/// merged, nothing is freed, and there are only as many of these as there were threads at one time.
struct detail::ThreadFigures {
  const ThreadFigures* next;
  const unsigned* exceptions_in_flight;  ///< the holder's std::uncaught_exceptions()
  ThreadFigures* next_idle;
  std::array<Figures, Call::max_count> calls;
};

/// This thread's figures, or null before adopt_figures(). The TLS model makes it one load, with no call.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local detail::ThreadFigures* this_thread_figures = nullptr;

/// Gives this thread figures to hold until it ends.
[[gnu::cold]] detail::ThreadFigures* adopt_figures();

/// The head of the list of all figures, held or not. It can be walked with no lock.
const detail::ThreadFigures* all_figures() noexcept;

}  // namespace tidemark
