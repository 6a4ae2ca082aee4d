#include <algorithm>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"
#include "cli/subcommands.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

constexpr std::size_t culprits_shown = 5;

/// With no block in it, nothing shows that the program's memory was being watched at all.
bool has_blocks(const Summary& summary) {
  return std::ranges::any_of(summary.end->heaps(),
                             [](const HeapFigures& heap) { return heap.allocations > 0 || heap.peak_requested > 0; });
}

bool tells_all(const Summary& summary) {
  const bool lacks_heaps = summary.end->heaps().size() == max_heaps && summary.end->dropped() > 0;
  return summary.reaches_end() && summary.status.problems.empty() && !lacks_heaps && !ledger_stopped(*summary.end);
}

/// A heap's own counter keeps its peak through dropped events and a lost start, but nothing keeps that of several heaps
/// together.
bool rules_out_breach(const Summary& summary, std::size_t limit) {
  return tells_all(summary) && std::ranges::none_of(summary.peaks, [&](const Summary::Peak& peak) {
           return peak.earlier_bound > limit || (peak.heaps.size() > 1 && summary.end->dropped() > 0);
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
bool check_peak(Page& page, const Summary& summary, std::size_t limit) {
  for (const Summary::Peak& peak : summary.peaks) {
    if (peak.bytes <= limit) break;
    page.field("FAILED",
               fmt::format("the peak on {} is {} ({} bytes), which is {} over the limit of {}", peak.device,
                           format_size(peak.bytes), peak.bytes, format_size(peak.bytes - limit), format_size(limit)),
               Page::Tone::warning);
    if (peak.recorded.requested < peak.bytes) {
      page.line(fmt::format("  That moment was not recorded. These are the owners of the fullest that was, with {}.",
                            format_size(peak.recorded.requested)));
    }
    page.table(peak_table(summary, peak, culprits_shown));
  }
  if (summary.peak_live_bytes() > limit) return false;

  const std::string seen = format_size(summary.peak_live_bytes());
  const bool is_certain = rules_out_breach(summary, limit);
  if (is_certain) {
    page.field("ok", fmt::format("the peak is {}, within the limit of {}", seen, format_size(limit)));
  } else {
    page.field("UNKNOWN", fmt::format("the peak is at least {}, and what is missing may be higher", seen),
               Page::Tone::warning);
  }
  return is_certain;
}

bool check_leaks(Page& page, const Summary& summary) {
  if (summary.reaches_end() && !summary.leaks.empty()) {
    page.field("FAILED", "leaked " + describe_leaks(summary), Page::Tone::warning);
    page.table(leak_table(summary, culprits_shown));
    return false;
  }
  if (tells_all(summary)) {
    const std::string held =
        fmt::format("; {} that had stopped growing is held at exit", format_size(summary.held_bytes));
    page.field("ok", "nothing leaked" + (summary.held.empty() ? "" : held));
  } else {
    page.field("UNKNOWN", "only a whole recording can show that nothing leaked", Page::Tone::warning);
  }
  return tells_all(summary);
}

}  // namespace

ExitStatus run_check(const CheckArguments& arguments) {
  if (!arguments.max_peak && !arguments.no_leaks) {
    throw InvalidInput{"there is nothing to check: give --max-peak SIZE, --no-leaks or both"};
  }
  const std::size_t limit = arguments.max_peak ? parse_limit(*arguments.max_peak) : 0;
  const Summary summary{arguments.target};

  Page page;
  page.field("Recording",
             fmt::format("{}, on {}, {}", summary.name, device_names(*summary.end), describe_state(summary)));
  for (const std::string& problem : summary.status.problems) page.field("Damage", problem);
  if (ledger_stopped(*summary.end)) page.field("Missed", ledger_stopped_text);
  if (!has_blocks(summary)) {
    page.field("UNKNOWN", "no allocation was recorded, so there is nothing to judge", Page::Tone::warning);
    page.print();
    return failure;
  }
  const bool peak_is_good = !arguments.max_peak || check_peak(page, summary, limit);
  const bool leaks_are_good = !arguments.no_leaks || check_leaks(page, summary);
  page.print();
  return peak_is_good && leaks_are_good ? success : failure;
}

}  // namespace tidemark::command
