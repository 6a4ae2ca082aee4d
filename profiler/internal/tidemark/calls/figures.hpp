#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "tidemark/call.hpp"
#include "tidemark/calls/clock.hpp"
#include "tidemark/relaxed_counter.hpp"

namespace tidemark {

// The histogram's bounds are the powers of two from 32 ns to 17 s.
inline constexpr std::uint64_t first_bound_nanoseconds = 32;
inline constexpr std::size_t bound_count = 30;

constexpr std::size_t bucket_of(std::uint64_t nanoseconds) noexcept {
  const std::uint64_t multiples = (std::max<std::uint64_t>(nanoseconds, 1) - 1) / first_bound_nanoseconds;
  return std::min(static_cast<std::size_t>(std::bit_width(multiples)), bound_count);
}

/// How long some calls took, in nanoseconds.
struct Durations {
  RelaxedCounter<std::uint64_t> total;
  RelaxedCounter<std::uint64_t> maximum;
  RelaxedCounter<double> squares;
  std::array<RelaxedCounter<std::uint64_t>, bound_count + 1> buckets;

  void record(std::uint64_t nanoseconds, std::uint64_t calls = 1) noexcept {
    const auto time = static_cast<double>(nanoseconds);
    total.add(nanoseconds * calls);
    squares.add(time * time * static_cast<double>(calls));
    if (nanoseconds > maximum.get()) maximum.set(nanoseconds);
    buckets[bucket_of(nanoseconds)].add(calls);
  }

  void add(const Durations& other) noexcept {
    total.add(other.total.get());
    squares.add(other.squares.get());
    maximum.set(std::max(maximum.get(), other.maximum.get()));
    for (std::size_t i = 0; i < buckets.size(); ++i) buckets[i].add(other.buckets[i].get());
  }
};

/// The statistics of one Call on one thread. Zeroed memory represents a call that was never made.
///
/// A call shorter than `brief_ticks` only increments a counter for its exact number of ticks. The reader converts those
/// counts to durations.
class Figures {
 public:
  static constexpr std::uint64_t brief_ticks = 512;

  RelaxedCounter<std::uint64_t> untimed;
  RelaxedCounter<std::uint64_t> errors;

  void record(const Clock& clock, std::uint64_t start, std::uint64_t end) noexcept {
    Brief* brief = std::atomic_ref{brief_}.load(std::memory_order_relaxed);
    if (end - start < brief_ticks && brief != nullptr) [[likely]] {
      (*brief)[end - start].add(1);
    } else {
      record_slowly(clock, start, end);
    }
  }

  /// Any thread may ask.
  void add_to(Durations& sum, const Clock& clock) const noexcept {
    sum.add(rest_);
    const Brief* brief = std::atomic_ref{brief_}.load(std::memory_order_acquire);
    if (brief == nullptr) return;
    for (std::uint64_t ticks = 0; ticks < brief_ticks; ++ticks) {
      if (const std::uint64_t calls = (*brief)[ticks].get()) sum.record(clock.nanoseconds_between(0, ticks), calls);
    }
  }

 private:
  using Brief = std::array<RelaxedCounter<std::uint64_t>, brief_ticks>;

  [[gnu::noinline]] void record_slowly(const Clock& clock, std::uint64_t start, std::uint64_t end) noexcept {
    rest_.record(clock.nanoseconds_between(start, end));
    if (end - start >= brief_ticks) return;
    // Not operator new, which may be what the program is timing. If this fails, brief calls keep taking the slow path.
    std::atomic_ref{brief_}.store(static_cast<Brief*>(std::calloc(1, sizeof(Brief))), std::memory_order_release);
  }

  mutable Brief* brief_;  // made after the first brief call, and never freed
  Durations rest_;
};

/// The statistics of every Call on one thread. When the thread exits, a later thread reuses this object. So nothing is
/// merged or freed, and there are only as many of these as the peak number of threads.
struct detail::ThreadFigures {
  const ThreadFigures* next;
  const unsigned* exceptions_in_flight;  ///< the holder's std::uncaught_exceptions()
  ThreadFigures* next_idle;
  std::array<Figures, Call::max_count> calls;
};

/// This thread's figures, or null before adopt_figures(). The TLS model makes it one load, with no call.
[[gnu::tls_model(
    "initial-exec")]] TIDEMARK_API extern constinit thread_local detail::ThreadFigures* this_thread_figures;

/// Assigns a ThreadFigures to this thread until it exits.
[[gnu::cold]] detail::ThreadFigures* adopt_figures();

/// The head of the list of every ThreadFigures, in use or idle. The list can be walked with no lock.
const detail::ThreadFigures* all_figures() noexcept;

}  // namespace tidemark
