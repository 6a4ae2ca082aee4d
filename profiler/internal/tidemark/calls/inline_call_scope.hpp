#pragma once

#include <atomic>
#include <cstdint>

#include "tidemark/call.hpp"
#include "tidemark/calls/clock.hpp"
#include "tidemark/calls/figures.hpp"

namespace tidemark::detail {

/// What a scope has to do, in one word for one load. With no bit set, it only counts its call.
struct ScopeFlag {
  static constexpr std::uint8_t timed = 1;
  static constexpr std::uint8_t logged = 2;
  /// To an NVTX tool, or for the time. It is assumed until the first scope knows.
  static constexpr std::uint8_t calls_out = 4;
};
TIDEMARK_API extern constinit std::atomic<std::uint8_t> scope_flags;

/// A CallScope that compiles into its caller, for calls so brief that two more into this library would show. It serves
/// only while there is nothing to do but count and time: ask `suffices` first, and otherwise open a CallScope.
class InlineCallScope {
 public:
  static bool suffices() noexcept {
    return this_thread_figures != nullptr && scope_flags.load(std::memory_order_relaxed) <= ScopeFlag::timed;
  }

  explicit InlineCallScope(const Call& call) noexcept
      : figures_{this_thread_figures->calls[call.index_]},
        start_{(scope_flags.load(std::memory_order_relaxed) & ScopeFlag::timed) != 0 ? Clock::counter() : 0} {}
  InlineCallScope(const InlineCallScope&) = delete;
  InlineCallScope& operator=(const InlineCallScope&) = delete;
  ~InlineCallScope() {
    if (start_ != 0) {
      figures_.record(call_clock, start_, Clock::counter());
    } else {
      figures_.untimed.add(1);
    }
  }

  /// Counts an error. It does not notice an exception by itself.
  void fail() const noexcept { figures_.errors.add(1); }

 private:
  Figures& figures_;
  const std::uint64_t start_;  // 0 with timing off
};

}  // namespace tidemark::detail
