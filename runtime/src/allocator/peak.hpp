#pragma once

#include <algorithm>
#include <cstddef>

#include "allocator/stream_caches.hpp"

namespace tidemark::detail {

/// Tracks the exact peak of a pool's requested bytes, without a shared total that every allocation would have to
/// update.
///
/// The room between the current total and the peak is shared out to the stream caches, as allowances. While each cache
/// is within its allowance, and the rest of the pool within the remainder, there can be no new peak. An allocation that
/// goes over calls `recount`. The pool's lock guards it.
class Peak {
 public:
  std::size_t bytes() const { return peak_; }

  /// `outside` is what is requested outside the caches.
  bool may_have_risen(std::size_t outside) const { return outside + allowances_ > peak_; }

  /// `asker` is the cache that went over its allowance, if one did.
  [[gnu::noinline]] void recount(std::size_t outside, StreamCaches& caches, StreamCache* asker) {
    const auto locks = caches.lock_all();
    std::size_t total = outside;
    for (const StreamCache& cache : caches.all()) total += cache.counters.requested;
    peak_ = std::max(peak_, total);

    // Caches keep what they had where they can, so threads with steady needs stop asking. Whoever asked gets half of
    // what is left, so a steady climb to the peak is recounted only log n times.
    std::size_t room = asker != nullptr ? peak_ - total : (peak_ - total) / 2;
    allowances_ = 0;
    for (StreamCache& cache : caches.all()) {
      const std::size_t requested = cache.counters.requested;
      const std::size_t kept = std::min(room, cache.allowance - std::min(cache.allowance, requested));
      room -= kept;
      cache.allowance = requested + kept;
      allowances_ += cache.allowance;
    }
    if (asker != nullptr) {
      asker->allowance += room / 2;
      allowances_ += room / 2;
    }
  }

  void reset(std::size_t outside, StreamCaches& caches) {
    peak_ = 0;
    recount(outside, caches, nullptr);
  }

 private:
  std::size_t peak_ = 0;
  std::size_t allowances_ = 0;
};

}  // namespace tidemark::detail
