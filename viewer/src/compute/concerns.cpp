#include "compute/concerns.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/recording/leftovers.hpp"

#include "compute/owners.hpp"

namespace tidemark::viewer {
namespace {

using Concerns = std::vector<Concern>;
using Severity = Concern::Severity;

std::string labelled(const SiteWords& site) { return site.label == label_words("") ? "" : " of “" + site.label + "”"; }

/// Only the first few of a sort, so that one sort cannot push another off the screen.
void add_worst(Concerns& all, Concerns sort) {
  constexpr std::size_t most = 2;
  if (sort.size() > most) {
    sort[most - 1].detail += fmt::format("; and {} like it", counted(sort.size() - most, "more line"));
    sort.resize(most);
  }
  all.insert(all.end(), sort.begin(), sort.end());
}

Concerns refusals(const HeapModel& model) {
  Concerns concerns;
  std::set<std::string> lines;
  for (const Failure& failure : failures_in(model)) {
    if (!lines.insert(failure.site.path).second) continue;
    concerns.push_back({Severity::fault, "Out of memory",
                        fmt::format("{}{} did not fit in {} at {}", format_size(failure.bytes), labelled(failure.site),
                                    failure.heap_name, format_time(failure.time)),
                        failure.site, ScreenId::leaks, failure.heap, failure.time});
  }
  return concerns;
}

/// Once the program has ended, these are the report's leaks.
std::vector<recording::Owner> suspects_in(const HeapModel& model, HeapId heap, Interval work) {
  if (model.ended()) return recording::leftovers(model, heap, work.end).leaked;
  return recording::growing_owners(model, heap, {work.begin, model.time()});
}

Concerns leaks(const HeapModel& model, Interval work) {
  std::multimap<std::uint64_t, Concern, std::greater<>> by_bytes;
  for (const recording::HeapFigures& figures : model.heaps()) {
    const HeapId heap = figures.heap.id;
    for (const recording::Owner& owner : suspects_in(model, heap, work)) {
      const SiteWords words = words_for(owner.site);
      const auto bytes = static_cast<std::uint64_t>(owner.bytes);
      const std::string detail = fmt::format("{}{} in {} of {}, {}", format_size(bytes), labelled(words),
                                             counted(static_cast<std::uint64_t>(owner.blocks), "block"),
                                             printable(recording::heap_name(model, heap)),
                                             model.ended() ? "still live at the end" : "from all through the run");
      by_bytes.emplace(bytes,
                       Concern{model.ended() ? Severity::fault : Severity::warning,
                               model.ended() ? "Never freed" : "Keeps growing", detail, words, ScreenId::leaks, heap});
    }
  }
  Concerns concerns;
  for (auto& [bytes, concern] : by_bytes) concerns.push_back(std::move(concern));
  return concerns;
}

Concerns misplaced_pointers(const HeapModel& model) {
  Concerns concerns;
  for (const recording::LocalityChecks& finding : recording::locality_checks(model)) {
    if (finding.unusable == 0 || finding.is_of_copies()) continue;
    std::string verdicts;
    for (const auto& verdict : finding.verdicts) {
      if (!verdict.usable) verdicts += (verdicts.empty() ? "" : ", ") + printable(verdict.name);
    }
    concerns.push_back({Severity::fault, "Unusable pointer",
                        fmt::format("{} found memory that {} cannot use: {}", counted(finding.unusable, "check"),
                                    printable(finding.device), verdicts),
                        words_for(finding.site), ScreenId::locality});
  }
  return concerns;
}

Concerns repeated_copies(const HeapModel& model) {
  Concerns concerns;
  for (const recording::PageableCopies& finding : recording::pageable_copies(model)) {
    if (finding.repeated == 0) break;
    const SiteWords words = words_for(finding.site);
    concerns.push_back({Severity::warning, "Pageable copies",
                        fmt::format("{} by {}{} had to be staged for {}",
                                    counted(finding.repeated, "repeated copy", "repeated copies"), words.label,
                                    words.scopes.empty() ? "" : " in " + words.scopes, printable(finding.device)),
                        words, ScreenId::locality});
  }
  return concerns;
}

Concerns bounces(const HeapModel& model) {
  Concerns concerns;
  for (const recording::BounceTotals& finding : recording::bounce_totals(model)) {
    const SiteWords words = words_for(finding.site);
    concerns.push_back(
        {Severity::warning, "Bouncing buffer",
         fmt::format("{}{} went between the host and {}, {} in all", counted(finding.transfers, "copy", "copies"),
                     labelled(words), printable(finding.device), format_size(finding.bytes)),
         words, ScreenId::locality});
  }
  return concerns;
}

void add_counts(Concerns& all, const HeapModel& model) {
  const double spilled = recording::sum_of(model, recording::find_series(model, "tidemark_spilled_bytes_total"));
  if (spilled > 0) {
    all.push_back({Severity::warning,
                   "Spilling",
                   format_bytes(spilled) + " of buffers left the device to make room",
                   {},
                   ScreenId::timeline});
  }
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.unmatched == 0) continue;
    all.push_back({Severity::warning,
                   "Unmatched events",
                   fmt::format("{} in {} did not fit the blocks that were live", counted(figures.unmatched, "event"),
                               printable(recording::heap_name(model, figures.heap.id))),
                   {},
                   ScreenId::timeline,
                   figures.heap.id});
  }
  if (recording::ledger_stopped(model)) {
    all.push_back({Severity::warning, "Missed calls", recording::ledger_stopped_text, {}, ScreenId::timeline});
  }
  if (model.dropped() > 0) {
    all.push_back({Severity::warning,
                   "Dropped events",
                   counted(model.dropped(), "event") + " came faster than they could be recorded",
                   {},
                   ScreenId::timeline});
  }
  if (const std::uint64_t lost = recording::kernel_figures(model).dropped; lost > 0) {
    all.push_back({Severity::warning,
                   "Dropped kernels",
                   counted(lost, "record") + " of kernels, copies or memsets found no room",
                   {},
                   ScreenId::calls});
  }
}

}  // namespace

std::vector<Concern> concerns_in(const HeapModel& latest, Time start, Time end_of_work) {
  Concerns all;
  add_worst(all, refusals(latest));
  add_worst(all, misplaced_pointers(latest));
  add_worst(all, leaks(latest, {start, end_of_work}));
  add_worst(all, repeated_copies(latest));
  add_worst(all, bounces(latest));
  add_counts(all, latest);
  return all;
}

}  // namespace tidemark::viewer
