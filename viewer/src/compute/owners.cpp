#include "compute/owners.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

namespace tidemark::viewer {

std::vector<Portion> label_portions(const Owners& owners, const StackedCurve& stack) {
  std::vector<Portion> portions;
  std::uint64_t rest = owners.bytes;
  for (const StackedCurve::Layer& layer : stack.layers) {
    const auto found = owners.by_label.find(layer.name);
    const std::uint64_t own = found == owners.by_label.end() ? 0 : found->second;
    portions.push_back({layer.name, layer.role, layer.role == ColourRole::others ? rest : own});
    rest -= portions.back().bytes;
  }
  return portions;
}

Owners owners_in(const HeapModel& model, HeapId heap) {
  Owners owners;
  for (const recording::Owner& owner : recording::owners(model, heap)) {
    owners.rows.push_back(
        {site_text(owner.site), static_cast<std::uint64_t>(owner.bytes), static_cast<std::uint64_t>(owner.blocks)});
    owners.bytes += owners.rows.back().bytes;
    owners.by_label[owners.rows.back().site.label] += owners.rows.back().bytes;
  }
  return owners;
}

Owners owners_at(const History& history, Time time, HeapId heap) { return owners_in(*history.at(time), heap); }

Baseline baseline_at(const History& history, Time time, HeapId heap) {
  return {recording::owners(*history.at(time), heap)};
}

Growth growth_since(const Baseline& baseline, const HeapModel& model, HeapId heap) {
  const std::vector<recording::Owner> now = recording::owners(model, heap);
  std::map<recording::Site, std::uint64_t> held;
  for (const recording::Owner& owner : now) held[owner.site] = static_cast<std::uint64_t>(owner.bytes);

  Growth growth;
  for (const recording::Owner& change : recording::growth(baseline.owners, now)) {
    growth.rows.push_back({site_text(change.site), change.bytes, change.blocks, held[change.site]});
    growth.bytes += change.bytes;
    growth.blocks += change.blocks;
    growth.largest = std::max(growth.largest, std::abs(static_cast<double>(change.bytes)));
  }
  return growth;
}

std::vector<OomRow> oom_rows(const HeapModel& model) {
  constexpr std::ptrdiff_t most_lines = 100;
  std::vector<OomRow> failures;
  for (const auto& [time, what] : model.oom_events()) {
    OomRow& failure = failures.emplace_back(OomRow{.time = time,
                                                   .heap = what.heap,
                                                   .heap_name = printable(recording::heap_name(model, what.heap)),
                                                   .bytes = what.bytes,
                                                   .site = site_text(recording::site_of(model, what.origin))});
    for (const auto line : std::views::split(what.explanation, '\n') | std::views::take(most_lines)) {
      failure.explanation.push_back(printable({line.begin(), line.end()}));
    }
  }
  return failures;
}

}  // namespace tidemark::viewer
