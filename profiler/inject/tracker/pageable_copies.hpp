#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <tuple>

#include "tidemark/events/buffer_reporter.hpp"

#include "inject/tracker/deferred_calls.hpp"
#include "inject/tracker/loop_detector.hpp"

namespace tidemark::inject {

/// Reports the cost of one device's pageable copies, by site and verdict. A verdict cannot be taken back, so copies are
/// held until their site turns out to be in a loop, or until `settle`.
///
/// The caller holds the lock of `calls` around every call but the destructor.
class PageableCopies {
 public:
  /// Beyond these, copies are told apart by their library alone.
  static constexpr std::size_t max_sites = 4096;
  static constexpr std::size_t max_totals = 32'768;

  PageableCopies(Label device, DeferredCalls& calls);

  /// `waited` is how long the call took, which may include waiting for earlier kernels.
  void add(const CopyFacts& copy, const events::Origin& origin, std::chrono::nanoseconds waited);
  /// Gives a verdict on all the copies that are held.
  void settle();

 private:
  struct Cost {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::chrono::nanoseconds duration{};
  };

  struct Totals {
    events::CheckTotal once;
    events::CheckTotal repeated;
  };

  /// The scope is no part of a site, since a loop may name one after each step.
  struct Site {
    LoopDetector detector;
    std::map<Totals*, Cost> held;  ///< by scope
    std::uint64_t held_bytes = 0;
    std::uint64_t evidence_bytes = 0;  ///< the part of those that showed a loop
    std::uint64_t repeated_bytes = 0;
  };

  Totals& totals_of(const events::Origin& origin);
  void report(Site& site, bool is_loop);

  std::map<std::tuple<std::uint64_t, Provenance, bool>, Site> sites_;          // by label, and by direction last
  std::map<std::tuple<std::uint64_t, Provenance, ScopePath>, Totals> totals_;  // by label first
  events::BufferReporter reporter_;                                            // last, as a snapshot may begin at once
};

}  // namespace tidemark::inject
