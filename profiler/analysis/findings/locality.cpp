#include "tidemark/recording/locality.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/units.hpp"

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

/// A recording may invent any number of verdicts. Once a site has so many, the rest of its checks count as "other".
constexpr std::size_t max_verdicts = 32;

/// One row for each site and device, which `add` fills in from the events there. The highest `rank` comes first.
template <class Row, class Checked, class Add>
std::vector<Row> by_place(const HeapModel& model, const std::vector<Checked>& events, std::uint64_t Row::* rank,
                          const Add& add) {
  std::map<std::pair<Site, std::string_view>, Row> places;
  for (const Checked& event : events) add(places[{site_of(model, event.origin), model.text(event.device)}], event);

  std::vector<Row> rows;
  for (auto& [place, row] : places) {
    row.site = place.first;
    row.device = place.second;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater{}, rank);
  return rows;
}

std::vector<LocalityChecks> sum_checks(const HeapModel& model, const std::vector<LocalityChecked>& checks) {
  return by_place(model, checks, &LocalityChecks::unusable, [&](LocalityChecks& row, const LocalityChecked& check) {
    const std::string_view name = row.verdicts.size() < max_verdicts ? model.text(check.verdict) : "other";
    auto verdict = std::ranges::find_if(row.verdicts, [&](const LocalityChecks::Verdict& known) {
      return known.name == name && known.usable == check.usable;
    });
    if (verdict == row.verdicts.end()) verdict = row.verdicts.insert(verdict, {std::string{name}, check.usable});
    add_to(verdict->count, check.count);
    if (!check.usable) add_to(row.unusable, check.count);
  });
}

}  // namespace

std::vector<LocalityChecks> locality_checks(const HeapModel& model) { return sum_checks(model, model.locality()); }

std::vector<LocalityChecks> pointer_checks(const HeapModel& model) {
  std::vector<LocalityChecked> checks = model.locality();
  std::erase_if(checks, [&](const LocalityChecked& check) { return is_verdict_on_a_copy(model.text(check.verdict)); });
  return sum_checks(model, checks);
}

std::string unusable_verdicts(const LocalityChecks& checks) {
  std::vector<std::string> parts;
  for (const LocalityChecks::Verdict& verdict : checks.verdicts) {
    if (!verdict.usable) parts.push_back(fmt::format("{} {}", format_count(verdict.count), verdict.name));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::vector<PageableCopies> pageable_copies(const HeapModel& model) {
  std::vector<LocalityChecked> checks = model.locality();
  std::erase_if(checks, [&](const LocalityChecked& check) { return !is_verdict_on_a_copy(model.text(check.verdict)); });
  std::vector<PageableCopies> rows =
      by_place(model, checks, &PageableCopies::copies, [&](PageableCopies& row, const LocalityChecked& check) {
        add_to(row.copies, check.count);
        if (model.text(check.verdict) != repeated_pageable_copy) return;
        add_to(row.repeated, check.count);
        add_to(row.bytes, check.bytes);
        row.duration = std::min(row.duration + check.duration, max_time);
      });
  std::ranges::stable_sort(rows, std::greater{},
                           [](const PageableCopies& row) { return std::pair{row.bytes, row.repeated}; });
  return rows;
}

std::vector<BounceTotals> bounce_totals(const HeapModel& model) {
  return by_place(model, model.bounces(), &BounceTotals::bytes, [](BounceTotals& row, const Bounced& bounce) {
    add_to(row.transfers, bounce.transfers);
    add_to(row.bytes, bounce.bytes);
  });
}

}  // namespace tidemark::recording
