#include "tidemark/events/watched_caches.hpp"

#include <array>
#include <atomic>

namespace tidemark::events::watched_caches {
namespace {

/// Filled from the front. There is at most one for each framework that is watched.
constinit std::array<std::atomic<Label>, 8> cache_libraries{};
constinit std::atomic<bool (*)(const void*) noexcept> driver_answer{nullptr};
constinit thread_local bool is_filling_cache = false;

}  // namespace

void add_library(Label library) noexcept {
  for (std::atomic<Label>& slot : cache_libraries) {
    if (Label held; slot.compare_exchange_strong(held, library) || held == library) return;
  }
}

void set_filling(bool is_filling) noexcept { is_filling_cache = is_filling; }

bool is_for_cache(Label library) noexcept {
  if (is_filling_cache) return true;
  for (const std::atomic<Label>& slot : cache_libraries) {
    const Label held = slot.load();
    if (held == Label{}) break;
    if (held == library) return true;
  }
  return false;
}

bool is_counted_elsewhere(const void* address) noexcept {
  const auto answer = driver_answer.load();
  return answer != nullptr && answer(address);
}

void answer_with(bool (*is_counted)(const void* address) noexcept) noexcept { driver_answer = is_counted; }

}  // namespace tidemark::events::watched_caches
