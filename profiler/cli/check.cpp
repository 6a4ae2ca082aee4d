#include <algorithm>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/finding_table.hpp"
#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t culprits_shown = 5;

/// With no block in it, nothing shows that the program's memory was being watched at all.
bool has_blocks(const Report& report) {
  return std::ranges::any_of(report.end->heaps(),
                             [](const HeapFigures& heap) { return heap.allocations > 0 || heap.peak_requested > 0; });
}

bool is_complete(const Report& report) {
  const bool lacks_heaps = report.end->heaps().size() == max_heaps && report.end->dropped() > 0;
  return report.reaches_end() && report.status.problems.empty() && !lacks_heaps && !report.ledger_stopped;
}

/// A heap's own counter keeps its peak through dropped events and a lost start, but nothing keeps that of several heaps
/// together.
bool rules_out_breach(const Report& report, std::size_t limit) {
  return is_complete(report) && std::ranges::none_of(report.peaks, [&](const OwnedPeak& peak) {
           return peak.earlier_bound > limit || (peak.heaps.size() > 1 && report.end->dropped() > 0);
         });
}

std::size_t parse_limit(const std::string& text) {
  try {
    return parse_size(text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{fmt::format("--max-peak: {}", error.what())};
  }
}

/// A part of a recording can show a breach, but cannot rule one out.
bool check_peak(Page& page, const Report& report, std::size_t limit) {
  for (const OwnedPeak& peak : report.peaks) {
    if (peak.bytes <= limit) break;
    page.field("FAILED",
               fmt::format("the peak on {} is {} ({} bytes), which is {} over the limit of {}", peak.device,
                           format_size(peak.bytes), peak.bytes, format_size(peak.bytes - limit), format_size(limit)),
               Page::Tone::warning);
    if (peak.recorded.requested < peak.bytes) {
      page.line(fmt::format("  That moment was not recorded. These are the owners of the fullest that was, with {}.",
                            format_size(peak.recorded.requested)));
    }
    page.table(peak_table(report, peak, culprits_shown));
  }
  if (report.peak_live_bytes() > limit) return false;

  const std::string seen = format_size(report.peak_live_bytes());
  const bool is_certain = rules_out_breach(report, limit);
  if (is_certain) {
    page.field("ok", fmt::format("the peak is {}, within the limit of {}", seen, format_size(limit)));
  } else {
    page.field("UNKNOWN", fmt::format("the peak is at least {}, and what is missing may be higher", seen),
               Page::Tone::warning);
  }
  return is_certain;
}

/// Whether `name` is `text`, or its last parts: "train.py" for "src/train.py", and "history" for "__main__.history".
bool names(std::string_view name, std::string_view text, std::string_view separators) {
  if (name.empty() || !text.ends_with(name)) return false;
  return text.size() == name.size() || separators.find(text[text.size() - name.size() - 1]) != std::string_view::npos;
}

bool is_named(const Report::Leftover& leak, std::string_view name) {
  const auto has_name = [&](const Owner& owner) {
    const Site& site = owner.site;
    return names(name, fmt::format("{}:{}", site.file, site.line), "/") || names(name, site.file, "/") ||
           names(name, site.function, ".") || names(name, site.label, "") || names(name, site.scopes, "");
  };
  if (has_name(leak.owner)) return true;
  if (!leak.growth || !leak.growth->holder) return false;
  const std::string_view holder = leak.growth->holder->name;
  return names(name, holder, ". ") || names(name, holder.substr(0, holder.find('[')), ". ");
}

/// Takes the leaks that are allowed out of the list, and says so.
void allow_leaks(Page& page, std::vector<Report::Leftover>& leaks, const std::vector<std::string>& allowed) {
  for (const std::string& name : allowed) {
    std::uint64_t bytes = 0;
    for (const Report::Leftover& leak : leaks)
      bytes += is_named(leak, name) ? static_cast<std::uint64_t>(leak.owner.bytes) : 0;
    const auto count = std::erase_if(leaks, [&](const Report::Leftover& leak) { return is_named(leak, name); });
    page.field(count == 0 ? "unused" : "allowed", count == 0
                                                      ? fmt::format("--allow {} names no leak", name)
                                                      : fmt::format("{}, which leaked {}", name, format_size(bytes)));
  }
}

bool check_leaks(Page& page, const Report& report, const std::vector<std::string>& allowed) {
  std::vector<Report::Leftover> leaks = report.reaches_end() ? report.leaks : std::vector<Report::Leftover>{};
  allow_leaks(page, leaks, allowed);
  if (!leaks.empty()) {
    page.field("FAILED", "leaked " + describe_leftovers(*report.end, leaks), Page::Tone::warning);
    page.table(leftover_table(report, leaks, culprits_shown));
    return false;
  }
  if (!is_complete(report) || report.unwatched_bytes > 0) {
    page.field("UNKNOWN",
               is_complete(report) ? describe_unwatched(report) : "only a whole recording can show that nothing leaked",
               Page::Tone::warning);
    return false;
  }
  const bool is_snapshot = report.status.is_snapshot;
  const std::string held =
      fmt::format("; {} is held at {}", format_size(report.held_bytes), is_snapshot ? "its end" : "exit");
  page.field("ok", fmt::format("nothing {}leaked{}{}", report.leaks.empty() ? "" : "else ",
                               is_snapshot ? " within the snapshot's trace" : "", report.held.empty() ? "" : held));
  if (report.unclear.empty()) return true;
  page.field("unclear", describe_leftovers(*report.end, report.unclear) + " grew steadily, but need not be a leak");
  page.table(leftover_table(report, report.unclear, culprits_shown));
  return true;
}

/// The allocator's own count of its moves shows those whose events are missing.
bool check_overflow(Page& page, const Report& report) {
  for (const Overflow& overflow : report.overflows) {
    page.field("FAILED",
               fmt::format("up to {} of {} overflowed to the host", format_size(overflow.peak),
                           heap_name(*report.end, overflow.heap)),
               Page::Tone::warning);
    page.table(move_table(overflow.owners, culprits_shown));
  }
  if (!report.overflows.empty()) return false;
  if (report.moved_to_host > 0) {
    page.field("FAILED", format_size(report.moved_to_host) + " overflowed to the host, in moves that were not recorded",
               Page::Tone::warning);
    return false;
  }
  if (!is_complete(report)) {
    page.field("UNKNOWN", "only a whole recording can show that nothing overflowed", Page::Tone::warning);
    return false;
  }
  page.field("ok", "nothing overflowed");
  return true;
}

/// Adds a verdict for each condition that was asked for, and returns whether all are met.
bool judge(Page& page, const Report& report, const std::optional<std::size_t>& max_peak,
           const CheckArguments& arguments) {
  if (!has_blocks(report)) {
    page.field("UNKNOWN", "no allocation was recorded, so there is nothing to judge", Page::Tone::warning);
    return false;
  }
  const bool peak_is_good = !max_peak || check_peak(page, report, *max_peak);
  const bool leaks_are_good = !arguments.no_leaks || check_leaks(page, report, arguments.allowed);
  const bool overflow_is_good = !arguments.no_overflow || check_overflow(page, report);
  return peak_is_good && leaks_are_good && overflow_is_good;
}

}  // namespace

ExitStatus run_check(const CheckArguments& arguments) {
  if (!arguments.max_peak && !arguments.no_leaks && !arguments.no_overflow) {
    throw InvalidInput{"there is nothing to check: give --max-peak SIZE, --no-leaks or --no-overflow"};
  }
  if (!arguments.allowed.empty() && !arguments.no_leaks) throw InvalidInput{"--allow needs --no-leaks"};
  std::optional<std::size_t> limit;
  if (arguments.max_peak) limit = parse_limit(*arguments.max_peak);
  const Report report = Report::read(arguments.target);

  Page page;
  page.field("Recording", fmt::format("{}, on {}, {}", report.name, device_names(*report.end), describe_state(report)));
  for (const std::string& problem : report.status.problems) page.field("Damage", problem);
  const bool passes = judge(page, report, limit, arguments);
  add_findings(page, "Findings", report.findings);
  page.print();
  return passes ? success : failure;
}

}  // namespace tidemark::command
