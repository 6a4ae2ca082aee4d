#include "compute/owners.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "compute/devices.hpp"

namespace tidemark::viewer {

std::vector<Portion> layer_portions(const Owners& owners, const StackedCurve& stack) {
  if (stack.by == StackBy::state) return portions_of(owners.states);
  std::vector<Portion> portions;
  std::uint64_t rest = owners.bytes;
  for (const StackedCurve::Layer& layer : stack.layers) {
    const auto found = owners.by_layer.find({stack.by, layer.key});
    const std::uint64_t own = found == owners.by_layer.end() ? 0 : found->second;
    portions.push_back({layer.name, layer.role, layer.key.empty() ? rest : std::min(own, rest)});
    rest -= portions.back().bytes;
  }
  return portions;
}

Owners owners_in(const HeapModel& model, HeapId heap) {
  Owners owners;
  for (const recording::Owner& owner : recording::owners(model, heap)) {
    owners.rows.push_back(
        {site_text(owner.site), static_cast<std::uint64_t>(owner.bytes), static_cast<std::uint64_t>(owner.blocks)});
    const auto& [site, bytes, blocks] = owners.rows.back();
    owners.bytes += bytes;
    owners.by_layer[{StackBy::label, site.label}] += bytes;
    owners.by_layer[{StackBy::line, site.has_line ? site.path : recording::short_place({})}] += bytes;
  }
  for (const recording::HeapFigures& figures : model.heaps()) {
    if (figures.heap.id != heap) continue;
    owners.states = figures.bytes;
    owners.off_device = figures.off_device;
    for (std::size_t index = 0; index < category_names.size(); ++index) {
      owners.by_layer[{StackBy::category, std::string{category_names[index]}}] = figures.by_category[index];
    }
  }
  return owners;
}

Owners owners_at(const History& history, Time time, HeapId heap) { return owners_in(*history.at(time), heap); }

std::vector<recording::ModuleShare> modules_in(const HeapModel& model, HeapId heap) {
  std::vector<recording::ModuleShare> shares = recording::module_shares(model, {&heap, 1});
  for (recording::ModuleShare& share : shares) share.module = printable(share.module);
  return shares;
}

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
