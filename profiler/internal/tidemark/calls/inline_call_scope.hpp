#pragma once

#include <atomic>
#include <cstdint>

#include "tidemark/call.hpp"
#include "tidemark/calls/clock.hpp"
#include "tidemark/calls/figures.hpp"

namespace tidemark::detail {

/// The bits of `scope_flags`, which tell a call scope in one load what it must do. With none set, it only counts the
/// call.
struct ScopeFlag {
  static constexpr std::uint8_t timed = 1;
  static constexpr std::uint8_t logged = 2;
  /// The scope must make an out-of-line call, to an NVTX tool or to read the clock. Set until the first scope has
  /// checked.
  static constexpr std::uint8_t calls_out = 4;
};
TIDEMARK_API extern constinit std::atomic<std::uint8_t> scope_flags;

/// An inlined CallScope, for calls so short that two further calls into this library would be measurable. It can only
/// count and time: check `suffices` first, and otherwise open a CallScope.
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
