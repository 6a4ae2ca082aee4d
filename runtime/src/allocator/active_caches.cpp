#include "allocator/active_caches.hpp"

#include <utility>

namespace tidemark::detail {

[[gnu::noinline]] void ActiveCaches::note_touch(StreamCache& cache) noexcept {
  cache.is_touched = true;
  if (std::exchange(cache.is_active, true)) return;
  cache.at_rest = cache.counters;
  cache.next_woken = woken_.load(std::memory_order_relaxed);
  while (!woken_.compare_exchange_weak(cache.next_woken, &cache, std::memory_order_release)) {
  }
}

void ActiveCaches::lock() {
  for (StreamCache* cache : active_) cache->lock.lock();
  while (woken_.load(std::memory_order_relaxed) != nullptr) {
    for (StreamCache* cache = woken_.exchange(nullptr, std::memory_order_acquire); cache != nullptr;
         cache = cache->next_woken) {
      active_.push_back(cache);
      cache->lock.lock();
      resting_ -= cache->at_rest;
    }
  }
}

/// A cache that rests has no allowance to spare.
void ActiveCaches::unlock() noexcept {
  const bool are_many = active_.size() > few;
  std::erase_if(active_, [&](StreamCache* cache) {
    const bool rests = are_many && !std::exchange(cache->is_touched, false);
    if (rests) {
      cache->is_active = false;
      cache->requested_allowance = cache->counters.requested;
      cache->occupied_allowance = cache->counters.occupied();
      resting_ += cache->counters;
    }
    cache->lock.unlock();
    return rests;
  });
}

}  // namespace tidemark::detail
