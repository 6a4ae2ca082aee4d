#include "compute/caches.hpp"

#include <algorithm>
#include <cmath>

namespace tidemark::viewer {
namespace {

/// A counter at the start of the interval, and then at the end of each step.
std::vector<double> counts_of(const History& history, recording::SeriesId counter, Interval interval,
                              std::size_t steps) {
  std::vector<double> counts = history.readings(counter, interval, steps);
  counts.insert(counts.begin(), history.readings(counter, {interval.begin, interval.begin}, 1).front());
  std::ranges::replace_if(counts, [](double count) { return !std::isfinite(count); }, 0);
  return counts;
}

}  // namespace

CacheCounts cache_counts(const HeapModel& model) {
  CacheCounts counts{.workspaces = recording::workspaces(model)};
  for (recording::WorkspaceFigures& row : counts.workspaces) {
    for (std::string* text : {&row.name, &row.device, &row.side}) *text = printable(*text);
  }
  for (const recording::CacheFigures& cache : recording::caches(model)) {
    counts.caches.push_back(
        {printable(cache.counts.name), printable(cache.device), cache.counts.hits, cache.counts.misses});
  }
  return counts;
}

std::vector<HitRateCurve> hit_rate_curves(const History& history, const HeapModel& latest, Interval interval) {
  constexpr std::size_t steps = 120;
  std::vector<HitRateCurve> curves;
  for (const recording::CacheFigures& cache : recording::caches(latest)) {
    HitRateCurve& curve = curves.emplace_back(HitRateCurve{printable(cache.counts.name), printable(cache.device)});
    const std::vector<double> hits = counts_of(history, cache.hits, interval, steps);
    const std::vector<double> misses = counts_of(history, cache.misses, interval, steps);
    for (std::size_t step = 1; step <= steps; ++step) {
      const double hit = hits[step] - hits[step - 1];
      const double missed = misses[step] - misses[step - 1];
      // A counter falls when an allocator goes, which says nothing of its cache.
      if (hit < 0 || missed < 0 || hit + missed == 0) continue;
      curve.seconds.push_back(seconds(time_within(interval, static_cast<double>(step) / steps)));
      curve.shares.push_back(share_of(hit, hit + missed));
      curve.overall.push_back(share_of(hits[step], hits[step] + misses[step]));
    }
  }
  return curves;
}

}  // namespace tidemark::viewer
