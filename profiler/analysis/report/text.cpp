#include "analysis/report/text.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "analysis/reader/numbers.hpp"
#include "analysis/report/driver_tables.hpp"
#include "analysis/report/finding_table.hpp"
#include "analysis/report/kernel_costs.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t report_rows = 10;

void add_provenance(Page& page, const Report& report) {
  page.field("Program", describe_program(report.end->process()));
  for (const DeviceMemory& device : report.devices) page.field("Device", describe_device(device));
  page.field("Recording", fmt::format("{}: {} in {}, {}", report.name, counted(report.events, "event"),
                                      format_duration(report.duration()), describe_state(report)));
  page.field("Totals", report.events == 0
                           ? "unavailable"
                           : fmt::format("{} and {} of device memory", counted(report.allocations, "allocation"),
                                         counted(report.frees, "free")));

  for (const std::string& problem : report.status.problems) page.field("Damage", problem, Page::Tone::warning);
}

void add_peaks(Page& page, const Report& report) {
  if (report.peaks.empty()) page.heading("Peak: no device memory is on record");
  for (const OwnedPeak& peak : report.peaks) {
    const std::string headline = fmt::format("Peak: {} live on {}", format_size(peak.bytes), peak.device);
    const std::string when = format_duration(peak.recorded.time) + describe_step(peak);
    if (peak.bytes == peak.recorded.requested) {
      page.heading(fmt::format("{}, at {}", headline, when));
    } else {
      page.heading(headline + ", at a moment that was not recorded");
      page.line(
          fmt::format("  The fullest recorded moment had {}, at {}.", format_size(peak.recorded.requested), when));
    }
    if (const std::string categories = describe_categories(peak); !categories.empty()) page.line("  " + categories);
    page.table(peak_table(report, peak, report_rows));
    if (!peak.modules.empty()) page.heading("Modules at that peak");
    page.table(module_table(peak, report_rows));
  }
}

void add_leaks(Page& page, const Report& report) {
  page.heading(fmt::format("{}: {}", leaks_title(report), describe_leaks(report)));
  if (report.status.truncated) {
    page.line("  The recording stops before the program's end, so what was live at the cut need not be a leak.");
  }
  if (report.unwatched_bytes > 0) page.line("  " + describe_unwatched(report));
  page.table(leftover_table(report, report.leaks, report_rows));
  if (!report.growing.empty()) page.heading("Growing: these keep adding memory across repeated work");
  page.table(leftover_table(report, report.growing, report_rows));
  if (!report.unclear.empty())
    page.heading("Unclear: these grew steadily, but the recording cannot tell whether they leak");
  page.table(leftover_table(report, report.unclear, report_rows));
  if (report.held.empty()) return;
  page.heading(fmt::format("Held at {}: {} in weights, caches and the like",
                           report.status.is_snapshot ? "the snapshot" : "exit", format_size(report.held_bytes)));
  page.table(leftover_table(report, report.held, report_rows));
}

void add_libraries(Page& page, const Report& report) {
  const Table table = library_table(report);
  if (table.rows.empty()) return;
  page.heading(report.ledger_stopped ? "Libraries: what each had from the driver as the ledger stopped"
                                     : "Libraries: what each has from the driver at the end");
  page.table(table);
}

void add_copies(Page& page, const Report& report) {
  Table pageable = pageable_table(report);
  if (!pageable.rows.empty())
    page.heading("Pageable copies: the driver has to stage these, so pin the memory of those that repeat");
  keep_first(pageable, report_rows);
  page.table(pageable);

  const Table all = copy_table(report);
  if (!all.rows.empty()) page.heading("Copies");
  page.table(all);
}

void add_oom(Page& page, const Report& report, const OomEvent& oom, bool with_details) {
  const Site site = site_of(*report.end, oom.what.origin);
  const std::string who = !site.file.empty() ? short_place(site) : site.label.empty() ? "the program" : site.label;
  page.line(fmt::format("  {} asked for {}{}, at {}", who, format_size(oom.what.bytes),
                        site.scopes.empty() ? "" : " in " + site.scopes, format_duration(oom.time)));
  if (!with_details) return;
  for (const std::string& frame : stack_lines(report, oom.what.origin)) {
    page.line("      " + frame, Page::Tone::faint);
  }
  for (std::string_view rest = oom.what.explanation; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    page.line(fmt::format("    {}", line));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
}

void add_ooms(Page& page, const Report& report) {
  const auto ooms = report.end->oom_events();
  const std::uint64_t count = report.ooms;
  const std::string kept = count > ooms.size() ? fmt::format(", with {} on record", ooms.size()) : "";
  const char* const without_one = report.end->heaps().empty() ? "unknown" : "never";
  page.heading("Out of memory: " + (count == 0 ? without_one : counted(count, "refusal") + kept));
  // A loop that keeps running out of memory would bury the rest. So only the first OOM of each site is explained, and
  // the very last, which may have ended the program.
  std::set<std::pair<HeapId, Site>> explained;
  for (const OomEvent& oom : ooms) {
    const bool is_new = explained.emplace(oom.what.heap, site_of(*report.end, oom.what.origin)).second;
    add_oom(page, report, oom, is_new || &oom == &ooms.back());
  }
}

void add_overflows(Page& page, const Report& report) {
  for (const Overflow& overflow : report.overflows) {
    page.heading(fmt::format("Overflow: up to {} of {} was on the host", format_size(overflow.peak),
                             heap_name(*report.end, overflow.heap)));
    if (overflow.owners.empty()) continue;
    const std::string stall =
        overflow.stalled == Time{} ? "" : ", which held the program up for " + format_duration(overflow.stalled);
    page.line(fmt::format("  {} went there and {} came back{}.", format_size(overflow.to_host),
                          format_size(overflow.to_device), stall));
    page.table(move_table(overflow.owners, report_rows));
    if (!overflow.causes.empty()) page.heading("Requests that forced those moves");
    page.table(move_table(overflow.causes, report_rows));
  }
}

void add_locality(Page& page, const Report& report) {
  Table table = table_of_sites({{"verdicts", true}, {"device", true}});
  std::uint64_t checked = 0;
  std::uint64_t unusable = 0;
  for (const LocalityChecks& checks : report.pointer_checks) {
    for (const LocalityChecks::Verdict& verdict : checks.verdicts) add_to(checked, verdict.count);
    add_to(unusable, checks.unusable);
    if (checks.unusable > 0) add_site(table, {unusable_verdicts(checks), checks.device}, checks.site);
  }
  page.heading(checked == 0 ? "Locality: no pointer was checked"
                            : fmt::format("Locality: {} of {} unusable on the device", format_count(unusable),
                                          counted(checked, "checked pointer")));
  keep_first(table, report_rows);
  page.table(table);
}

void add_bounces(Page& page, const Report& report) {
  Table table = table_of_sites({{"copied"}, {"copies"}, {"device", true}});
  for (const BounceTotals& bounce : report.bounces) {
    add_site(table, {format_size(bounce.bytes), format_count(bounce.transfers), bounce.device}, bounce.site);
  }
  page.heading(table.rows.empty()
                   ? "Bouncing buffers: none"
                   : "Bouncing buffers: pulled between host and device by " + counted(table.rows.size(), "line"));
  keep_first(table, report_rows);
  page.table(table);
}

void add_heaps(Page& page, const Report& report) {
  Table table{
      .columns = {
          {"heap", true}, {"peak live"}, {"peak reserved"}, {"limit"}, {"allocations"}, {"frees"}, {"live at end"}}};
  for (const HeapFigures& heap : report.heaps) {
    table.rows.push_back(
        {{heap_name(*report.end, heap.heap.id), format_size(heap.peak_requested), format_size(heap.peak_reserved),
          heap.heap.limit == 0 ? "-" : format_size(heap.heap.limit), format_count(heap.allocations),
          format_count(heap.frees), format_size(heap.bytes.requested)}});
  }
  page.heading(table.rows.empty() ? "Heaps: none was used" : "Heaps");
  page.table(table);
}

void add_caches(Page& page, const Report& report) {
  const Table table = cache_table(report);
  page.heading(table.rows.empty() ? "Caches: unavailable" : "Caches");
  page.table(table);
}

void add_device_times(Page& page, const std::vector<CallFigures>& all) {
  std::vector<std::pair<CallStats::Seconds, const CallStats*>> ops;
  for (const CallFigures& call : all) {
    if (call.device) ops.emplace_back(call.estimated_device_total(), &*call.device);
  }
  if (ops.empty()) return;
  std::ranges::stable_sort(ops, [](const auto& one, const auto& other) { return one.first > other.first; });

  Table table{.columns = {{"op", true}, {"timed"}, {"estimated total"}, {"mean"}, {"p50"}, {"p99"}}};
  for (const auto& [total, op] : ops) {
    table.rows.push_back({{op->name, format_count(op->count), format_duration(total), format_duration(op->mean),
                           duration_or_dash(percentile(*op, 0.5)), duration_or_dash(percentile(*op, 0.99))}});
  }
  keep_first(table, report_rows);
  page.heading("Slowest ops, by time on the device");
  page.table(table);
}

void add_calls(Page& page, const Report& report) {
  const std::vector<CallFigures>& all = report.calls;
  page.heading(all.empty() ? "Calls: unavailable" : "Slowest calls, by time on the host");
  Table table = call_table(all);
  keep_first(table, report_rows);
  page.table(table);
  add_device_times(page, all);
}

void add_sections(Page& page, const Report& report) {
  // The driver knows nothing of checks, buffers or caches.
  const auto heaps = report.end->heaps();
  const bool only_driver = !heaps.empty() && std::ranges::all_of(heaps, &Heap::from_driver, &HeapFigures::heap);
  add_peaks(page, report);
  add_leaks(page, report);
  add_libraries(page, report);
  add_ooms(page, report);
  add_overflows(page, report);
  add_copies(page, report);
  if (!only_driver) {
    add_locality(page, report);
    add_bounces(page, report);
  }
  add_heaps(page, report);
  if (!only_driver) add_caches(page, report);
  add_calls(page, report);
  add_kernel_costs(page, report, report_rows);
}

}  // namespace

Page report_page(const Report& report) {
  Page page;
  add_provenance(page, report);
  add_findings(page, "Look here first", report.findings);
  if (report.events > 0) add_sections(page, report);
  return page;
}

}  // namespace tidemark::command
