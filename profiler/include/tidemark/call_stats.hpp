#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/call.hpp"

namespace tidemark {

/// One call's figures over all threads, past and present, since the process began. None is sampled.
struct CallStats {
  using Seconds = std::chrono::duration<double>;

  std::string name;
  CallKind kind{};
  std::uint64_t count = 0;  ///< includes calls made while timing was off
  std::uint64_t errors = 0;
  Seconds total{};
  Seconds mean{};
  Seconds maximum{};
  Seconds standard_deviation{};
  /// Timed calls in each bucket of histogram_bounds(), not cumulative, and then those beyond the last bound.
  std::vector<std::uint64_t> histogram;
};

/// Gathers the same figures for durations that were measured some other way. It is not thread-safe.
class TIDEMARK_API DurationTally {
 public:
  DurationTally();
  DurationTally(const DurationTally&) = delete;
  DurationTally& operator=(const DurationTally&) = delete;
  ~DurationTally();

  void add(CallStats::Seconds duration) noexcept;
  CallStats stats(std::string name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The buckets' inclusive upper bounds.
TIDEMARK_API std::span<const CallStats::Seconds> histogram_bounds() noexcept;

/// Every call made at least once, in order of name.
TIDEMARK_API std::vector<CallStats> call_stats();

/// A count that rises with each call of that kind on this thread. Only the difference of two readings means anything.
TIDEMARK_API std::uint64_t calls_on_this_thread(CallKind kind);

/// The figures as a table for a terminal, the most total time first.
TIDEMARK_API std::string format_call_table(std::span<const CallStats> calls);

}  // namespace tidemark
