#include "analysis/report/diff.hpp"

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "analysis/findings/comparison.hpp"
#include "analysis/report/finding_table.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t changes_shown = 10;

struct Total {
  const char* title;
  const char* field;
  bool is_size;
  std::uint64_t before;
  std::uint64_t after;

  std::int64_t change() const { return static_cast<std::int64_t>(after - before); }
};

std::vector<Total> totals(const Report& before, const Report& after) {
  // Before a program's end, these figures are all that is live.
  const bool has_ended = before.reaches_end() && after.reaches_end();
  return {{"peak live", "peak_live_bytes", true, before.peak_live_bytes(), after.peak_live_bytes()},
          {"allocations", "allocations", false, before.allocations, after.allocations},
          {"frees", "frees", false, before.frees, after.frees},
          {has_ended ? "leaked" : "left at the end", "leaked_bytes", true, before.leaked_bytes, after.leaked_bytes},
          {has_ended ? "leaked on the host" : "left on the host", "leaked_host_bytes", true, before.leaked_host_bytes,
           after.leaked_host_bytes},
          {"OOMs", "oom_count", false, before.ooms, after.ooms}};
}

void add_side(Page& page, std::string_view letter, const Report& report) {
  page.line(fmt::format("{}  {}, on {}: {} in {}, {}", letter, report.name, device_names(*report.end),
                        counted(report.events, "event"), format_duration(report.duration()), describe_state(report)));
  if (!report.reaches_end()) page.line("   What is live at its end need not be a leak.", Page::Tone::warning);
  if (!report.peaks.empty() && report.peaks.front().recorded.requested < report.peak_live_bytes()) {
    page.line("   Its peak was not recorded, so its owners are those of the fullest moment that was.",
              Page::Tone::warning);
  }
}

void add_totals(Page& page, const std::vector<Total>& all) {
  Table table{.columns = {{"", true}, {"A"}, {"B"}, {"change"}}};
  for (const Total& total : all) {
    const auto format = total.is_size ? format_size : format_count;
    const auto format_change = total.is_size ? size_change : count_change;
    table.rows.push_back({{total.title, format(total.before), format(total.after), format_change(total.change())}});
  }
  page.heading("Totals");
  page.table(table);
}

void add_owner_changes(Page& page, const std::string& title, const std::vector<Owner>& changed) {
  Table table = table_of_sites({{"change"}, {"blocks"}});
  for (const Owner& owner : changed)
    add_site(table, {size_change(owner.bytes), count_change(owner.blocks)}, owner.site);
  keep_first(table, changes_shown);
  page.heading(changed.empty() ? title + ": the same" : title);
  page.table(table);
}

/// For each name, a pair of cells from each of `formats`.
template <class Figures, class... Format>
void add_pairs(Page& page, const std::string& title, Table table, const std::vector<Both<Figures>>& pairs,
               const Format&... formats) {
  for (const Both<Figures>& both : pairs) {
    std::vector<std::string> cells{both.name};
    (cells.insert(cells.end(), {both.before ? formats(*both.before) : "-", both.after ? formats(*both.after) : "-"}),
     ...);
    table.rows.push_back({std::move(cells)});
  }
  keep_first(table, changes_shown);
  page.heading(pairs.empty() ? title + ": unavailable" : title);
  page.table(table);
}

Json changes_json(const std::vector<Owner>& changed) {
  Json list = Json::array();
  for (const Owner& owner : changed) list.push_back(owner_json(owner));
  return list;
}

template <class Figures>
Json pairs_json(const char* key, const std::vector<Both<Figures>>& pairs, Json (*convert)(const Figures&)) {
  Json list = Json::array();
  for (const Both<Figures>& both : pairs) {
    list.push_back({{key, both.name},
                    {"a", both.before ? convert(*both.before) : Json{}},
                    {"b", both.after ? convert(*both.after) : Json{}}});
  }
  return list;
}

}  // namespace

Page diff_page(const Report& before, const Report& after) {
  const Comparison comparison{before, before.peaks, after, after.peaks};
  Page page;
  add_side(page, "A", before);
  add_side(page, "B", after);
  add_findings(page, "Findings in A", before.findings);
  add_findings(page, "Findings in B", after.findings);
  add_totals(page, totals(before, after));
  add_owner_changes(page, "Owners at the peak", comparison.peak_owners);
  add_owner_changes(page, before.reaches_end() && after.reaches_end() ? "Leaks" : "Left at the end",
                    comparison.leak_owners);
  add_pairs(page, "Caches", {{{"cache", true}, {"hit rate A"}, {"hit rate B"}, {"misses A"}, {"misses B"}}},
            comparison.caches, hit_rate, [](const CacheStats& cache) { return format_count(cache.misses); });
  add_pairs(
      page, "Calls", {{{"call", true}, {"count A"}, {"count B"}, {"total A"}, {"total B"}, {"p99 A"}, {"p99 B"}}},
      comparison.calls, [](const CallStats& call) { return format_count(call.count); },
      [](const CallStats& call) { return duration_or_dash(if_timed(call, call.total)); },
      [](const CallStats& call) { return duration_or_dash(percentile(call, 0.99)); });
  return page;
}

Json diff_json(const Report& before, const Report& after) {
  const Comparison comparison{before, before.peaks, after, after.peaks};
  Json json{{"a", totals_json(before)}, {"b", totals_json(after)}};
  json["a"]["findings"] = findings_json(before);
  json["b"]["findings"] = findings_json(after);
  for (const Total& total : totals(before, after)) json["change"][total.field] = total.change();
  json["peak_owners"] = changes_json(comparison.peak_owners);
  json["leaks"] = changes_json(comparison.leak_owners);
  json["caches"] = pairs_json("cache", comparison.caches, cache_json);
  json["calls"] = pairs_json("call", comparison.calls, times_json);
  return json;
}

}  // namespace tidemark::command
