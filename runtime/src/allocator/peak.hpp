#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "tidemark/saturating.hpp"

#include "allocator/active_caches.hpp"

namespace tidemark::detail {

/// Tracks the exact peak of a `measure` of BlockCounters over a pool, without a shared total that every allocation
/// would have to update.
///
/// The room between the current total and the peak is shared out to the stream caches, as allowances. While each cache
/// is within its allowance, and the rest of the pool within the remainder, there can be no new peak. An allocation that
/// goes over calls `recount`. The pool's lock guards it.
template <auto measure, std::size_t StreamCache::* allowance>
class Peak {
 public:
  std::size_t bytes() const { return peak_; }

  static bool may_have_risen(const StreamCache& cache) { return used_by(cache) > cache.*allowance; }
  /// `outside` is the measure outside the caches.
  bool may_have_risen(std::size_t outside) const { return outside + allowances_ > peak_; }

  /// `asker` is the cache that went over its allowance, if one did. The caches must be frozen.
  void recount(std::size_t outside, const ActiveCaches& caches, StreamCache* asker) {
    allowances_ = std::invoke(measure, caches.resting());
    std::size_t total = outside + allowances_;
    for (const StreamCache* cache : caches.active()) total += used_by(*cache);
    peak_ = std::max(peak_, total);

    // Caches keep what they had where they can, so threads with steady needs stop asking. Whoever asked gets half of
    // what is left, so a steady climb to the peak is recounted only log n times.
    std::size_t room = asker != nullptr ? peak_ - total : (peak_ - total) / 2;
    for (StreamCache* active : caches.active()) {
      StreamCache& cache = *active;
      const std::size_t used = used_by(cache);
      const std::size_t kept = std::min(room, sub_sat(cache.*allowance, used));
      room -= kept;
      cache.*allowance = used + kept;
      allowances_ += cache.*allowance;
    }
    if (asker != nullptr) {
      asker->*allowance += room / 2;
      allowances_ += room / 2;
    }
  }

  /// Raises a cache's allowance to what it uses, out of the room that nobody has been given. False if that is too
  /// little. The cache must be locked.
  bool extend(std::size_t outside, StreamCache& cache) {
    const std::size_t more = sub_sat(used_by(cache), cache.*allowance);
    if (outside + allowances_ + more > peak_) return false;
    allowances_ += more;
    cache.*allowance += more;
    return true;
  }

  /// A recount must follow.
  void reset() { peak_ = 0; }

 private:
  static std::size_t used_by(const StreamCache& cache) { return std::invoke(measure, cache.counters); }

  std::size_t peak_ = 0;
  std::size_t allowances_ = 0;
};

using RequestedPeak = Peak<&BlockCounters::requested, &StreamCache::requested_allowance>;
using OccupiedPeak = Peak<&BlockCounters::occupied, &StreamCache::occupied_allowance>;

}  // namespace tidemark::detail
