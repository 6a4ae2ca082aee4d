#include "analysis/report/tables.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t rows_with_stacks = 3;
constexpr std::size_t frames_shown = 8;
constexpr std::size_t parts_shown = 4;
constexpr std::size_t links_shown = 16;

/// After its size, `detail` and blocks.
void add_owner(Table& table, const Report& report, const Owner& owner, std::string detail) {
  Table::Row& row = add_site(table,
                             {format_size(static_cast<std::uint64_t>(owner.bytes)), std::move(detail),
                              format_count(static_cast<std::uint64_t>(owner.blocks))},
                             owner.site);
  if (table.rows.size() <= rows_with_stacks) row.notes = stack_lines(report, owner.origin);
}

std::vector<std::string> evidence_lines(const SteadyGrowth& growth) {
  std::vector lines{fmt::format("{}, from {} to {}", growth.rate(), format_duration(growth.when.begin),
                                format_duration(growth.when.end))};
  if (!growth.doubt.empty()) lines.push_back(growth.doubt);
  for (const Owner& part : growth.parts | std::views::take(parts_shown) | std::views::drop(1)) {
    lines.push_back(fmt::format("{} of it at {}  {}", format_size(static_cast<std::uint64_t>(part.bytes)),
                                short_place(part.site), part.site.source));
  }
  if (!growth.holder) return lines;
  lines.push_back("held by " + describe(*growth.holder));
  for (const auto link : std::views::split(growth.holder->chain, '\n') | std::views::take(links_shown)) {
    lines.push_back("  " + std::string{link.begin(), link.end()});
  }
  return lines;
}

}  // namespace

Table leftover_table(const Report& report, const std::vector<Report::Leftover>& list, std::size_t most) {
  Table table = table_of_sites({{"size"}, {"heap", true}, {"blocks"}});
  for (const Report::Leftover& left : list) {
    add_owner(table, report, left.owner, left.heap_name);
    if (!left.growth) continue;
    const std::vector<std::string> evidence = evidence_lines(*left.growth);
    std::vector<std::string>& notes = table.rows.back().notes;
    notes.insert(notes.begin(), evidence.begin(), evidence.end());
  }
  keep_first(table, most);
  return table;
}

Table move_table(const std::vector<MoveTotals>& sites, std::size_t most) {
  Table table = table_of_sites({{"moved"}, {"moves"}, {"held up"}});
  for (const auto& [site, moves, bytes, stalled] : sites) {
    add_site(table, {format_size(bytes), format_count(moves), stalled == Time{} ? "" : format_duration(stalled)}, site);
  }
  keep_first(table, most);
  return table;
}

Table table_of_sites(std::vector<Table::Column> columns) {
  columns.insert(columns.end(), {{"line", true}, {"source", true}, {"label", true}, {"scopes", true}});
  return {.columns = std::move(columns)};
}

Table::Row& add_site(Table& table, std::vector<std::string> cells, const Site& site) {
  // A column with nothing in it is left out. Native code with no debug information has only a function.
  cells.insert(cells.end(), {site.file.empty() ? site.function : short_place(site), site.source,
                             site == Site{} ? std::string{no_label} : site.label, site.scopes});
  return table.rows.emplace_back(Table::Row{.cells = std::move(cells)});
}

void keep_first(Table& table, std::size_t most) {
  if (table.rows.size() <= most) return;
  const std::size_t left_out = table.rows.size() - most;
  table.rows.resize(most);
  if (most > 0) table.rows.back().notes.push_back(fmt::format("and {} more", format_count(left_out)));
}

Table peak_table(const Report& report, const OwnedPeak& peak, std::size_t most) {
  Table table = table_of_sites({{"size"}, {"share"}, {"blocks"}});
  for (const Owner& owner : peak.owners) {
    add_owner(table, report, owner, percentage(static_cast<std::uint64_t>(owner.bytes), peak.recorded.requested));
  }
  keep_first(table, most);
  return table;
}

Table module_table(const OwnedPeak& peak, std::size_t most) {
  Table table{.columns = {{"module", true}, {"size"}}};
  for (const std::string_view name : category_names) table.columns.push_back({name});
  for (const ModuleShare& share : peak.modules | std::views::take(most)) {
    std::vector cells{share.module, format_size(share.bytes)};
    for (const std::uint64_t bytes : share.categories) cells.push_back(bytes == 0 ? "" : format_size(bytes));
    table.rows.push_back({std::move(cells)});
  }
  table.rows.resize(peak.modules.size());
  keep_first(table, most);
  return table;
}

std::vector<std::string> stack_lines(const Report& report, OriginId origin) {
  std::vector<Frame> frames = report.stack_of(origin);
  // What calls main is the same in every stack.
  if (const auto last = std::ranges::find_if(frames, &Frame::is_main); last != frames.end()) {
    frames.erase(last + 1, frames.end());
  }
  // A model's call takes dozens of frames in libraries, and a lone frame of the user's would only repeat the site.
  if (report.end->origin(origin).frame != FrameId{} && std::ranges::any_of(frames, &Frame::is_users)) {
    std::erase_if(frames, std::not_fn(&Frame::is_users));
    if (frames.size() == 1) return {};
  }
  std::vector<std::string> lines;
  for (const Frame& frame : frames) {
    if (lines.size() == frames_shown) {
      lines.push_back("and " + counted(frames.size() - frames_shown, "outer frame"));
      break;
    }
    lines.push_back("in " + shorten(frame.function, 80));
    if (!frame.file.empty()) lines.back() += " at " + short_place({.file = frame.file, .line = frame.line});
  }
  return lines;
}

Table cache_table(const Report& report) {
  std::vector<CacheFigures> all = report.caches;
  std::ranges::stable_sort(all, std::greater{},
                           [](const CacheFigures& cache) { return cache.counts.hits + cache.counts.misses; });
  Table table{.columns = {{"cache", true}, {"device", true}, {"hit rate"}, {"hits"}, {"misses"}}};
  for (const CacheFigures& cache : all) {
    const CacheStats& counts = cache.counts;
    table.rows.push_back(
        {{counts.name, cache.device, hit_rate(counts), format_count(counts.hits), format_count(counts.misses)}});
  }
  return table;
}

Table call_table(std::span<const CallFigures> calls) {
  Table table{.columns = {{"call", true}, {"count"}, {"errors"}, {"total"}, {"mean"}, {"p50"}, {"p99"}, {"max"}}};
  for (const CallFigures& figures : calls) {
    const CallStats& call = figures.host;
    table.rows.push_back({{call.name, format_count(call.count), call.errors == 0 ? "" : format_count(call.errors),
                           duration_or_dash(if_timed(call, call.total)), duration_or_dash(if_timed(call, call.mean)),
                           duration_or_dash(percentile(call, 0.5)), duration_or_dash(percentile(call, 0.99)),
                           duration_or_dash(if_timed(call, call.maximum))}});
  }
  return table;
}

}  // namespace tidemark::command
