#include "analysis/report/kernel_costs.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidemark/recording/kernel_figures.hpp"
#include "tidemark/units.hpp"

#include "analysis/report/tables.hpp"
#include "analysis/report/wording.hpp"

namespace tidemark::command {

using namespace recording;

namespace {

/// The figures that both tables begin with.
std::vector<std::string> cost_cells(const KernelCost& cost, const KernelFigures& all) {
  constexpr std::uint64_t whole = 1'000'000;
  const double share = all.total.count() > 0 ? std::min(cost.total / all.total, 1.0) : 0;
  return {format_duration(cost.total), percentage(static_cast<std::uint64_t>(share * whole), whole),
          format_count(cost.runs), format_duration(cost.mean())};
}

std::string why_no_kernels(const KernelFigures& found) {
  return found.tracing == Tracing::unavailable ? "unavailable" : "none was traced";
}

Table kernel_table(const KernelFigures& found) {
  Table table{
      .columns = {{"total"}, {"share"}, {"runs"}, {"mean"}, {"max"}, {"size"}, {"device", true}, {"name", true}}};
  for (const KernelCost& cost : found.by_name) {
    std::vector<std::string> cells = cost_cells(cost, found);
    cells.insert(cells.end(),
                 {duration_or_dash(cost.longest), cost.bytes ? format_size(*cost.bytes) : "", cost.device, cost.name});
    table.rows.push_back({std::move(cells)});
  }
  return table;
}

Table kernel_owner_table(const KernelFigures& found) {
  Table table{.columns = {{"total"}, {"share"}, {"runs"}, {"mean"}, {"device", true}, {"op", true}, {"scopes", true}}};
  for (const KernelCost& cost : found.by_owner) {
    std::vector<std::string> cells = cost_cells(cost, found);
    cells.insert(cells.end(),
                 {cost.device, cost.name, cost.name.empty() && cost.scopes.empty() ? "(none)" : cost.scopes});
    table.rows.push_back({std::move(cells)});
  }
  return table;
}

}  // namespace

std::string describe_kernels(const Report& report) {
  const KernelFigures& found = report.kernels;
  if (!found.tracing) return {};
  std::string losses = describe_losses(found);
  if (!losses.empty()) losses.insert(0, "; ");
  if (found.runs == 0) return why_no_kernels(found) + losses;
  const KernelCost& most = found.by_name.front();
  return fmt::format("{} in {}, the most ({}) in {}{}", format_duration(found.total), counted(found.runs, "run"),
                     format_duration(most.total), shorten(most.name, 48), losses);
}

void add_kernel_costs(Page& page, const Report& report, std::size_t rows) {
  const KernelFigures& found = report.kernels;
  if (!found.tracing) return;
  if (found.runs > 0) {
    page.heading(fmt::format("Kernels, copies and memsets: {} on the device in {}", format_duration(found.total),
                             counted(found.runs, "run")));
  } else {
    page.heading("Kernels: " + why_no_kernels(found));
  }
  if (const std::string losses = describe_losses(found); !losses.empty()) {
    page.line(fmt::format("  With {}, these figures fall short.", losses), Page::Tone::warning);
  }

  Table table = kernel_table(found);
  keep_first(table, rows);
  page.table(table);

  const auto is_owned = [](const KernelCost& cost) { return !cost.name.empty() || !cost.scopes.empty(); };
  if (std::ranges::none_of(found.by_owner, is_owned)) return;
  page.heading("The same, by the op and scopes that launched them");
  table = kernel_owner_table(found);
  keep_first(table, rows);
  page.table(table);
}

}  // namespace tidemark::command
