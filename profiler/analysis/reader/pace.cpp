#include "analysis/reader/pace.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "tidemark/recording/staircase.hpp"

namespace tidemark::recording {
namespace {

/// A path that allocates this much more rarely than at first has mostly filled its cache.
constexpr double cache_slowdown = 4;
/// The least by which a cache's later misses are rarer than its earlier ones.
constexpr double some_slowdown = 1.5;
/// The least that is proof by itself, as requests of uneven length vary the pace of a leak too.
constexpr double telling_slowdown = 2.5;
/// A server that takes no more requests still finishes those it has, which may take a tenth of its loop.
constexpr std::uint64_t parts_for_draining = 10;

/// The loop's allocations for each of the path's own.
double mean_gap(Pace::Count from, Pace::Count to) {
  return static_cast<double>(to.loop - from.loop) / static_cast<double>(std::max<std::uint64_t>(to.own - from.own, 1));
}

}  // namespace

void Pace::note(Count now) {
  longest_gap_ = std::max(longest_gap_, now.loop - std::exchange(last_, now).loop);
  if (std::has_single_bit(now.own)) early_ = std::exchange(middle_, now);
}

bool Pace::has_long_tail(Count now) const { return now.loop - last_.loop > now.loop / parts_for_draining; }

// The loop may end before its last repetition reaches the path, so a gap or two after it is no sign.
bool Pace::has_stopped(Count now) const {
  const std::uint64_t tail = now.loop - last_.loop;
  return has_long_tail(now) && tail > 2 * longest_gap_ && static_cast<double>(tail) > min_stairs * mean_gap({}, now);
}

bool Pace::has_become_rare(Count now) const {
  // The tail is one more gap.
  if (mean_gap(start_, {now.own + 1, now.loop}) <= cache_slowdown * mean_gap({}, start_)) return false;
  return !early_ || has_long_tail(now) || mean_gap(*early_, now) > some_slowdown * mean_gap({}, *early_);
}

bool Pace::keeps_slowing(Count now) const {
  return early_ && middle_ && early_->own > min_stairs &&
         mean_gap(*early_, now) > telling_slowdown * mean_gap({}, *early_) &&
         mean_gap(*middle_, now) > telling_slowdown * mean_gap(*early_, *middle_);
}

}  // namespace tidemark::recording
