// A workspace's figures, for Prometheus and for people.

#include "workspaces/report.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark {
namespace {

constexpr Sample::Metric size{"tidemark_workspace_size_bytes", "The size of a workspace's arena."};
constexpr Sample::Metric used{"tidemark_workspace_used_bytes", "What the present cycle has taken, with overflow."};
constexpr Sample::Metric peak_used{"tidemark_workspace_peak_used_bytes", "The most that any cycle has taken."};
constexpr Sample::Metric overflow{"tidemark_workspace_overflow_bytes_total", "Bytes given in side blocks."};
constexpr Sample::Metric cycles{"tidemark_workspace_cycles_total", "Cycles that have ended."};

std::array<std::pair<const char*, WorkspaceStats::Side>, 2> sides_of(const WorkspaceStats& stats) {
  return {{{"device", stats.device}, {"host", stats.host}}};
}

}  // namespace

void detail::add_figures(MemoryReport& report, const WorkspaceStats& stats) {
  report.caches = {{"workspace", stats.host.hits + stats.device.hits, stats.host.misses + stats.device.misses}};
  report.samples = {{cycles, {{"workspace", stats.name}}, stats.cycles}};
  for (const auto& [name, side] : sides_of(stats)) {
    const decltype(Sample::labels) labels{{"workspace", stats.name}, {"side", name}};
    report.samples.push_back({size, labels, side.size});
    report.samples.push_back({used, labels, side.used});
    report.samples.push_back({peak_used, labels, side.peak_used});
    report.samples.push_back({overflow, labels, side.overflow_bytes});
  }
}

std::string format_workspace_table(std::span<const WorkspaceStats> workspaces) {
  std::size_t width = std::string_view{"workspace"}.size();
  for (const WorkspaceStats& stats : workspaces) width = std::max(width, quote(stats.name).size());

  constexpr std::string_view row = "{:<{}} {:<6} {:>9} {:>9} {:>9} {:>9} {:>9} {:>11} {:>9}\n";
  std::string table =
      fmt::format(row, "workspace", width, "side", "cycles", "size", "used", "peak", "overflow", "hits", "misses");
  for (const WorkspaceStats& stats : workspaces) {
    for (const auto& [name, side] : sides_of(stats)) {
      table += fmt::format(row, quote(stats.name), width, name, format_count(stats.cycles), format_size(side.size),
                           format_size(side.used), format_size(side.peak_used), format_size(side.overflow_bytes),
                           format_count(side.hits), format_count(side.misses));
    }
  }
  return table;
}

}  // namespace tidemark
