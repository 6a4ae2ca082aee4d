#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/numbers.hpp"
#include "analysis/report/driver_tables.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/kernel_costs.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t report_rows = 10;

void add_provenance(Page& page, const Summary& summary) {
  const HeapModel& model = *summary.end;
  page.field("Program", describe_program(model.process()));
  for (const DeviceLedger& device : device_ledgers(model)) page.field("Device", describe_device(device));
  page.field("Recording", fmt::format("{}: {} in {}, {}", summary.name, counted(summary.events, "event"),
                                      format_duration(summary.duration()), describe_state(summary)));
  page.field("Totals", summary.events == 0
                           ? "unavailable"
                           : fmt::format("{} and {} of device memory", counted(summary.allocations, "allocation"),
                                         counted(summary.frees, "free")));

  for (const std::string& problem : summary.status.problems) page.field("Damage", problem, Page::Tone::warning);
  if (ledger_stopped(model)) page.field("Missed", ledger_stopped_text, Page::Tone::warning);
  if (model.dropped() > 0) {
    page.field("Dropped",
               counted(model.dropped(), "event") + "; each heap's totals are still right, but some moments are lost",
               Page::Tone::warning);
  }
  if (const std::uint64_t unmatched = unmatched_events(model); unmatched > 0) {
    page.field("Unmatched", counted(unmatched, "event") + ": a free of no live block, or an allocation on top of one",
               Page::Tone::warning);
  }
}

/// The worst of each sort, so that the guilty line is on the first screen.
void add_leads(Page& page, const Summary& summary) {
  const Table leads = lead_table(summary);
  if (leads.rows.empty()) return;
  page.heading("Look here first", Page::Tone::warning);
  page.table(leads);
}

void add_peaks(Page& page, const Summary& summary) {
  if (summary.peaks.empty()) page.heading("Peak: no device memory was allocated");
  for (const Summary::Peak& peak : summary.peaks) {
    const std::string headline = fmt::format("Peak: {} live on {}", format_size(peak.bytes), peak.device);
    const std::string when = format_duration(peak.recorded.time);
    if (peak.bytes == peak.recorded.requested) {
      page.heading(fmt::format("{}, at {}", headline, when));
    } else {
      page.heading(headline + ", at a moment that was not recorded");
      page.line(
          fmt::format("  The fullest recorded moment had {}, at {}.", format_size(peak.recorded.requested), when));
    }
    page.table(peak_table(summary, peak, report_rows));
  }
}

void add_leaks(Page& page, const Summary& summary) {
  const char* const title = summary.reaches_end() ? "Leaks" : summary.is_running() ? "Live now" : "Live at the cut";
  page.heading(fmt::format("{}: {}", title, describe_leaks(summary)));
  if (summary.status.truncated) {
    page.line("  The recording stops before the program's end, so what was live at the cut need not be a leak.");
  }
  page.table(leak_table(summary, report_rows));
  if (summary.held.empty()) return;
  page.heading(fmt::format("Held at exit: {} in weights, caches and the like, which had stopped growing",
                           format_size(summary.held_bytes)));
  page.table(held_table(summary, report_rows));
}

void add_libraries(Page& page, const HeapModel& model) {
  const Table table = library_table(model);
  if (table.rows.empty()) return;
  page.heading(ledger_stopped(model) ? "Libraries: what each had from the driver as the ledger stopped"
                                     : "Libraries: what each has from the driver at the end");
  page.table(table);
}

void add_copies(Page& page, const HeapModel& model) {
  Table pageable = pageable_table(model);
  if (!pageable.rows.empty())
    page.heading("Pageable copies: the driver has to stage these, so pin the memory of those that repeat");
  keep_first(pageable, report_rows);
  page.table(pageable);

  const Table all = copy_table(model);
  if (!all.rows.empty()) page.heading("Copies");
  page.table(all);
}

void add_refusal(Page& page, const Summary& summary, const Refusal& refusal, bool with_details) {
  const Site site = site_of(*summary.end, refusal.what.origin);
  const std::string who = !site.file.empty() ? short_place(site) : site.label.empty() ? "the program" : site.label;
  page.line(fmt::format("  {} asked for {}{}, at {}", who, format_size(refusal.what.bytes),
                        site.scopes.empty() ? "" : " in " + site.scopes, format_duration(refusal.time)));
  if (!with_details) return;
  for (const std::string& frame : stack_lines(summary, refusal.what.origin)) {
    page.line("      " + frame, Page::Tone::faint);
  }
  for (std::string_view rest = refusal.what.explanation; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    page.line(fmt::format("    {}", line));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
}

void add_refusals(Page& page, const Summary& summary) {
  const auto refusals = summary.end->refusals();
  const std::uint64_t count = oom_count(*summary.end);
  const std::string kept = count > refusals.size() ? fmt::format(", with {} on record", refusals.size()) : "";
  page.heading("Out of memory: " + (count == 0 ? "never" : counted(count, "refusal") + kept));
  // A loop that is refused again and again would bury the rest, so only each place's first is explained, and
  // the last of all, which may have ended the program.
  std::set<std::pair<HeapId, Site>> explained;
  for (const Refusal& refusal : refusals) {
    const bool is_new = explained.emplace(refusal.what.heap, site_of(*summary.end, refusal.what.origin)).second;
    add_refusal(page, summary, refusal, is_new || &refusal == &refusals.back());
  }
}

void add_locality(Page& page, const HeapModel& model) {
  Table table = table_of_sites({{"verdicts", true}, {"device", true}});
  std::uint64_t checked = 0;
  std::uint64_t unusable = 0;
  for (const LocalityChecks& finding : locality_checks(model)) {
    if (finding.is_of_copies()) continue;
    for (const LocalityChecks::Verdict& verdict : finding.verdicts) add_to(checked, verdict.count);
    add_to(unusable, finding.unusable);
    if (finding.unusable > 0) add_site(table, {unusable_verdicts(finding), finding.device}, finding.site);
  }
  page.heading(checked == 0 ? "Locality: no pointer was checked"
                            : fmt::format("Locality: {} of {} unusable on the device", format_count(unusable),
                                          counted(checked, "checked pointer")));
  keep_first(table, report_rows);
  page.table(table);
}

void add_bounces(Page& page, const HeapModel& model) {
  Table table = table_of_sites({{"copied"}, {"copies"}, {"device", true}});
  for (const BounceTotals& bounce : bounce_totals(model)) {
    add_site(table, {format_size(bounce.bytes), format_count(bounce.transfers), bounce.device}, bounce.site);
  }
  page.heading(table.rows.empty()
                   ? "Bouncing buffers: none"
                   : "Bouncing buffers: pulled between host and device by " + counted(table.rows.size(), "line"));
  keep_first(table, report_rows);
  page.table(table);
}

void add_heaps(Page& page, const HeapModel& model) {
  Table table{
      .columns = {
          {"heap", true}, {"peak live"}, {"peak reserved"}, {"limit"}, {"allocations"}, {"frees"}, {"live at end"}}};
  for (const HeapFigures& heap : used_heaps(model)) {
    table.rows.push_back(
        {{heap_name(model, heap.heap.id), format_size(heap.peak_requested), format_size(heap.peak_reserved),
          heap.heap.limit == 0 ? "-" : format_size(heap.heap.limit), format_count(heap.allocations),
          format_count(heap.frees), format_size(heap.bytes.requested)}});
  }
  page.heading(table.rows.empty() ? "Heaps: none was used" : "Heaps");
  page.table(table);
}

void add_caches(Page& page, const HeapModel& model) {
  const Table table = cache_table(model);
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

void add_calls(Page& page, const HeapModel& model) {
  const std::vector<CallFigures> all = calls(model);
  page.heading(all.empty() ? "Calls: unavailable" : "Slowest calls, by time on the host");
  Table table = call_table(all);
  keep_first(table, report_rows);
  page.table(table);
  add_device_times(page, all);
}

void add_findings(Page& page, const Summary& summary) {
  // The driver knows nothing of checks, buffers or caches.
  const auto heaps = summary.end->heaps();
  const bool only_driver = !heaps.empty() && std::ranges::all_of(heaps, &Heap::from_driver, &HeapFigures::heap);
  add_leads(page, summary);
  add_peaks(page, summary);
  add_leaks(page, summary);
  add_libraries(page, *summary.end);
  add_refusals(page, summary);
  add_copies(page, *summary.end);
  if (!only_driver) {
    add_locality(page, *summary.end);
    add_bounces(page, *summary.end);
  }
  add_heaps(page, *summary.end);
  if (!only_driver) add_caches(page, *summary.end);
  add_calls(page, *summary.end);
  add_kernel_costs(page, *summary.end, report_rows);
}

}  // namespace

ExitStatus run_report(const ReportArguments& arguments) {
  const Summary summary{arguments.target};
  if (arguments.json) {
    print_json(report_json(summary));
    return success;
  }
  Page page;
  add_provenance(page, summary);
  if (summary.events > 0) add_findings(page, summary);
  page.print();
  return success;
}

}  // namespace tidemark::command
