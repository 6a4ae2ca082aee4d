#include "analysis/findings/series.hpp"

#include <algorithm>
#include <map>

#include "tidemark/recording/findings.hpp"

#include "analysis/findings/numbers.hpp"

namespace tidemark::recording {

std::string_view label_of(const Series& series, std::string_view name) noexcept {
  for (const auto& [key, value] : series.labels) {
    if (key == name) return value;
  }
  return {};
}

std::optional<std::uint64_t> count_of(const HeapModel& model, SeriesId series) noexcept {
  const std::optional<double> reading = plausible(model.value(series));
  if (!reading) return std::nullopt;
  return static_cast<std::uint64_t>(*reading);
}

std::vector<SeriesId> find_series(const HeapModel& model, std::string_view metric,
                                  const std::vector<std::pair<std::string_view, std::string_view>>& labels) {
  std::vector<SeriesId> found;
  for (const Series& series : model.series()) {
    const auto matches = [&series](const auto& label) { return label_of(series, label.first) == label.second; };
    if (series.metric == metric && std::ranges::all_of(labels, matches)) found.push_back(series.id);
  }
  return found;
}

double sum_of(const HeapModel& model, const std::vector<SeriesId>& series) {
  double sum = 0;
  for (const SeriesId id : series) sum += plausible(model.value(id)).value_or(0);
  return sum;
}

std::vector<CacheFigures> caches(const HeapModel& model) {
  std::map<std::pair<std::string_view, std::string_view>, CacheFigures> by_name;
  for (const Series& series : model.series()) {
    const bool is_hits = series.metric == "tidemark_cache_hits_total";
    if (!is_hits && series.metric != "tidemark_cache_misses_total") continue;
    CacheFigures& cache = by_name[{label_of(series, "device"), label_of(series, "cache")}];
    (is_hits ? cache.hits : cache.misses) = series.id;
    (is_hits ? cache.counts.hits : cache.counts.misses) = count_of(model, series.id).value_or(0);
  }

  std::vector<CacheFigures> used;
  for (auto& [key, cache] : by_name) {
    if (cache.counts.hits == 0 && cache.counts.misses == 0) continue;
    cache.device = key.first;
    cache.counts.name = key.second;
    used.push_back(std::move(cache));
  }
  return used;
}

}  // namespace tidemark::recording
