#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/units.hpp"

#include "analysis/reader/figures/series.hpp"
#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {
namespace {

/// By device, name, kind and scopes.
using KernelCosts = std::map<std::array<std::string_view, 4>, KernelCost>;

/// `figure` is the end of the metric's name.
void add_figure(KernelCost& cost, std::string_view figure, double value) {
  if (figure == "runs_total") {
    add_to(cost.runs, static_cast<std::uint64_t>(value));
  } else if (figure == "seconds_total") {
    cost.total += CallStats::Seconds{value};
  } else if (figure == "max_seconds") {
    cost.longest = std::max(cost.longest.value_or(CallStats::Seconds{}), CallStats::Seconds{value});
  } else if (figure == "bytes_total") {
    add_to(cost.bytes ? *cost.bytes : cost.bytes.emplace(), static_cast<std::uint64_t>(value));
  }
}

std::vector<KernelCost> ranked(const KernelCosts& costs) {
  std::vector<KernelCost> rows;
  for (const auto& [key, cost] : costs) {
    if (cost.runs == 0) continue;
    KernelCost& row = rows.emplace_back(cost);
    row.device = key[0];
    row.name = key[1];
    row.kind = key[2];
    row.scopes = key[3];
  }
  std::ranges::stable_sort(rows, std::greater{}, &KernelCost::total);
  return rows;
}

}  // namespace

const char* to_string(Tracing state) noexcept {
  if (state == Tracing::unavailable) return "unavailable";
  return state == Tracing::on ? "on" : "off";
}

std::optional<Tracing> kernel_tracing(const HeapModel& model) {
  for (const Series& series : model.series()) {
    if (series.metric != "tidemark_kernel_tracing" || count_of(model, series.id).value_or(0) == 0) continue;
    for (const Tracing state : {Tracing::off, Tracing::on, Tracing::unavailable}) {
      if (label_of(series, "state") == to_string(state)) return state;
    }
  }
  return std::nullopt;
}

KernelFigures kernel_figures(const HeapModel& model) {
  constexpr std::string_view of_name = "tidemark_kernel_";
  constexpr std::string_view of_owner = "tidemark_kernel_owner_";
  KernelFigures found{.tracing = kernel_tracing(model)};
  KernelCosts by_name;
  KernelCosts by_owner;
  for (const Series& series : model.series()) {
    const std::string_view metric = series.metric;
    const std::optional<double> value = plausible(model.value(series.id));
    if (!value || !metric.starts_with(of_name)) continue;
    const auto label = [&](std::string_view name) { return label_of(series, name); };
    if (metric == "tidemark_kernel_records_dropped_total") {
      add_to(label("reason") == "unfinished" ? found.unfinished : found.dropped, static_cast<std::uint64_t>(*value));
    } else if (metric == "tidemark_kernel_tracing_paused_seconds_total") {
      found.paused += CallStats::Seconds{*value};
    } else if (metric.starts_with(of_owner)) {
      add_figure(by_owner[{label("device"), label("op"), {}, label("scopes")}], metric.substr(of_owner.size()), *value);
    } else {
      add_figure(by_name[{label("device"), label("name"), label("kind"), {}}], metric.substr(of_name.size()), *value);
    }
  }

  found.by_name = ranked(by_name);
  found.by_owner = ranked(by_owner);
  for (const KernelCost& cost : found.by_name) {
    add_to(found.runs, cost.runs);
    found.total += cost.total;
  }
  return found;
}

std::string describe_losses(const KernelFigures& figures) {
  std::vector<std::string> parts;
  const auto add_count = [&parts](std::uint64_t count, const char* noun, const char* fate) {
    if (count > 0) parts.push_back(fmt::format("{} {}{} {}", format_count(count), noun, count == 1 ? "" : "s", fate));
  };
  add_count(figures.dropped, "record", "dropped");
  add_count(figures.unfinished, "run", "unfinished");
  if (figures.paused.count() > 0)
    parts.push_back(format_duration(figures.paused) + " left to the program's own profiler");
  return fmt::format("{}", fmt::join(parts, " and "));
}

}  // namespace tidemark::recording
