#include "compute/caches.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace tidemark::viewer {
namespace {

std::string_view label_of(const recording::Series& series, std::string_view name) {
  for (const auto& [key, value] : series.labels) {
    if (key == name) return value;
  }
  return {};
}

std::optional<std::uint64_t> whole_value(const HeapModel& model, recording::SeriesId series) {
  const std::optional<double> value = model.value(series);
  if (value && *value >= 0 && *value < 0x1p64) return static_cast<std::uint64_t>(*value);
  return std::nullopt;
}

std::vector<CacheCounts::Workspace> workspaces_in(const HeapModel& model) {
  using Workspace = CacheCounts::Workspace;
  static const std::map<std::string_view, std::optional<std::uint64_t> Workspace::*> figures{
      {"tidemark_workspace_size_bytes", &Workspace::size},
      {"tidemark_workspace_used_bytes", &Workspace::used},
      {"tidemark_workspace_peak_used_bytes", &Workspace::peak},
      {"tidemark_workspace_overflow_bytes_total", &Workspace::overflow},
  };
  std::map<std::array<std::string_view, 3>, Workspace> sides;
  std::map<std::array<std::string_view, 2>, std::optional<std::uint64_t>> cycles;
  for (const recording::Series& series : model.series()) {
    const std::string_view device = label_of(series, "device");
    const std::string_view name = label_of(series, "workspace");
    if (const auto figure = figures.find(series.metric); figure != figures.end()) {
      sides[{device, name, label_of(series, "side")}].*figure->second = whole_value(model, series.id);
    } else if (series.metric == "tidemark_workspace_cycles_total") {
      cycles[{device, name}] = whole_value(model, series.id);
    }
  }

  std::vector<Workspace> workspaces;
  for (auto& [key, workspace] : sides) {
    const auto& [device, name, side] = key;
    workspace.name = printable(name);
    workspace.device = printable(device);
    workspace.side = printable(side);
    workspace.cycles = cycles[{device, name}];
    workspaces.push_back(std::move(workspace));
  }
  return workspaces;
}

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
  CacheCounts counts{.workspaces = workspaces_in(model)};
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
