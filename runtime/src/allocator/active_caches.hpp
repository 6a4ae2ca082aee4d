#pragma once

#include <atomic>
#include <cstddef>
#include <span>
#include <vector>

#include "allocator/block_counters.hpp"
#include "allocator/stream_cache.hpp"

namespace tidemark::detail {

/// The stream caches whose counters have changed lately, and the sum of all the others'. A recount of the peaks visits
/// only these, so its time does not depend on the number of streams. The pool's lock guards all but `touch`.
class ActiveCaches {
 public:
  /// Up to this many stay active however long they are idle, and so keep their allowances.
  static constexpr std::size_t few = 8;

  /// While it lives, the active caches are locked, and any change to another comes later.
  class Frozen {
   public:
    explicit Frozen(ActiveCaches& caches) : caches_{caches} { caches.lock(); }
    Frozen(const Frozen&) = delete;
    Frozen& operator=(const Frozen&) = delete;
    ~Frozen() { caches_.unlock(); }

   private:
    ActiveCaches& caches_;
  };

  /// Comes before each change to the cache's counters, under its lock.
  void touch(StreamCache& cache) noexcept {
    if (!cache.is_touched) [[unlikely]] {
      note_touch(cache);
    }
  }

  // These need a Frozen.
  std::span<StreamCache* const> active() const { return active_; }
  const BlockCounters& resting() const { return resting_; }

 private:
  void note_touch(StreamCache& cache) noexcept;
  void lock();
  void unlock() noexcept;

  std::atomic<StreamCache*> woken_{nullptr};  // a stack, linked through `next_woken`
  std::vector<StreamCache*> active_;
  BlockCounters resting_;
};

}  // namespace tidemark::detail
