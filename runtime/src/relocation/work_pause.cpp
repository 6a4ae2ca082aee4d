#include "relocation/work_pause.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace tidemark::detail {

WorkPause::WorkPause(Timelines& timelines, std::chrono::nanoseconds timeout, Fences& unfinished)
    : timelines_{timelines} {
  try {
    obstacle_ = begin(timeout, unfinished);
  } catch (...) {
    release();
    throw;
  }
  if (!obstacle_.empty()) release();
}

WorkPause::~WorkPause() { release(); }

std::string_view WorkPause::begin(std::chrono::nanoseconds timeout, Fences& unfinished) {
  constexpr std::string_view is_busy = "the device's work does not come to an end";
  constexpr std::string_view is_capturing = "a graph is being captured";
  if (timelines_.has_peers()) return "another device can reach it";
  if (!timelines_.can_record_context()) return is_capturing;
  if (!std::ranges::all_of(unfinished, &Fence::is_done)) return is_busy;
  unfinished.clear();

  is_holding_ = timelines_.device().hold_work(timeout);
  StreamTimeline& context = timelines_.context();
  const std::optional<Fences> fences = context.fences_for(context.sync_point().epoch);
  if (!fences) return is_capturing;
  const auto ends_in_time = [&](const auto& fence) { return fence->synchronize_within(timeout); };
  if (!is_holding_ || !std::ranges::all_of(*fences, ends_in_time)) {
    unfinished = *fences;
    return is_busy;
  }
  timelines_.await(*fences);
  return {};
}

void WorkPause::release() noexcept {
  if (std::exchange(is_holding_, false)) timelines_.device().release_work();
}

}  // namespace tidemark::detail
