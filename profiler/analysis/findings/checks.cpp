#include <algorithm>
#include <map>

#include "tidemark/recording/driver_findings.hpp"
#include "tidemark/recording/findings.hpp"

#include "analysis/findings/numbers.hpp"

namespace tidemark::recording {
namespace {

/// A recording may invent any number of them. Once a place has so many, the rest of its checks are counted together.
constexpr std::size_t max_verdicts = 32;

/// One finding for each site and device, which `add` fills in from the events there. The highest `rank` comes first.
template <class Finding, class Checked, class Add>
std::vector<Finding> by_place(const HeapModel& model, const std::vector<Checked>& events, std::uint64_t Finding::* rank,
                              const Add& add) {
  std::map<std::pair<Site, std::string_view>, Finding> places;
  for (const Checked& event : events) add(places[{site_of(model, event.origin), model.text(event.device)}], event);

  std::vector<Finding> findings;
  for (auto& [place, finding] : places) {
    finding.site = place.first;
    finding.device = place.second;
    findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(findings, std::greater{}, rank);
  return findings;
}

}  // namespace

std::vector<LocalityChecks> locality_checks(const HeapModel& model) {
  const auto add = [&model](LocalityChecks& finding, const LocalityChecked& check) {
    const std::string_view name = finding.verdicts.size() < max_verdicts ? model.text(check.verdict) : "other";
    auto verdict = std::ranges::find_if(finding.verdicts, [&](const LocalityChecks::Verdict& known) {
      return known.name == name && known.usable == check.usable;
    });
    if (verdict == finding.verdicts.end())
      verdict = finding.verdicts.insert(verdict, {std::string{name}, check.usable});
    add_to(verdict->count, check.count);
    if (!check.usable) add_to(finding.unusable, check.count);
  };
  return by_place(model, model.locality(), &LocalityChecks::unusable, add);
}

std::vector<PageableCopies> pageable_copies(const HeapModel& model) {
  std::vector<PageableCopies> findings;
  for (const LocalityChecks& finding : locality_checks(model)) {
    if (!finding.is_of_copies()) continue;
    const auto repeats =
        std::ranges::find(finding.verdicts, std::string_view{repeated_pageable_copy}, &LocalityChecks::Verdict::name);
    findings.push_back(
        {finding.site, finding.device, finding.unusable, repeats != finding.verdicts.end() ? repeats->count : 0});
  }
  std::ranges::stable_sort(findings, std::greater{}, &PageableCopies::repeated);
  return findings;
}

std::vector<BounceTotals> bounce_totals(const HeapModel& model) {
  return by_place(model, model.bounces(), &BounceTotals::bytes, [](BounceTotals& finding, const Bounced& bounce) {
    add_to(finding.transfers, bounce.transfers);
    add_to(finding.bytes, bounce.bytes);
  });
}

}  // namespace tidemark::recording
