#include <array>
#include <map>

#include "tidemark/recording/figures.hpp"

#include "analysis/reader/figures/series.hpp"

namespace tidemark::recording {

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

std::vector<WorkspaceFigures> workspaces(const HeapModel& model) {
  using Workspace = WorkspaceFigures;
  static const std::map<std::string_view, std::optional<std::uint64_t> Workspace::*> figures{
      {"tidemark_workspace_size_bytes", &Workspace::size},
      {"tidemark_workspace_used_bytes", &Workspace::used},
      {"tidemark_workspace_peak_used_bytes", &Workspace::peak},
      {"tidemark_workspace_overflow_bytes_total", &Workspace::overflow},
  };
  std::map<std::array<std::string_view, 3>, Workspace> sides;
  std::map<std::array<std::string_view, 2>, std::optional<std::uint64_t>> cycles;
  for (const Series& series : model.series()) {
    const std::string_view device = label_of(series, "device");
    const std::string_view name = label_of(series, "workspace");
    if (const auto figure = figures.find(series.metric); figure != figures.end()) {
      sides[{device, name, label_of(series, "side")}].*figure->second = count_of(model, series.id);
    } else if (series.metric == "tidemark_workspace_cycles_total") {
      cycles[{device, name}] = count_of(model, series.id);
    }
  }

  std::vector<Workspace> rows;
  for (auto& [key, workspace] : sides) {
    const auto& [device, name, side] = key;
    workspace.name = name;
    workspace.device = device;
    workspace.side = side;
    workspace.cycles = cycles[{device, name}];
    rows.push_back(std::move(workspace));
  }
  return rows;
}

}  // namespace tidemark::recording
