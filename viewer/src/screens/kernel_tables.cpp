#include "screens/kernel_tables.hpp"

#include <array>

#include <fmt/format.h>

#include "screens/parts.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

using recording::KernelCost;

constexpr Column total_column{"Device total", 1.9F, Align::right, "Work that overlaps counts in full"};

// Both are in the order of KernelColumn.
constexpr std::array kernel_columns{
    Column{"Name", 7},
    Column{"Kind", 0.8F},
    Column{"Device", 0.8F},
    Column{"Runs", 1, Align::right},
    total_column,
    Column{"Mean", 1, Align::right},
    Column{"Longest", 1, Align::right},
    Column{"Size", 1, Align::right, "What the copies or memsets have written"},
};
constexpr std::array kernel_owner_columns{
    Column{"Op", 2},        Column{"Scopes", 5},
    Column{"Device", 0.8F}, Column{"Runs", 1, Align::right},
    total_column,           Column{"Mean", 1, Align::right},
};

constexpr Order by_device_time{static_cast<std::size_t>(KernelColumn::total)};

std::vector<Cell> kernel_cells(const KernelCost& cost, CallStats::Seconds all, bool is_owner) {
  const auto text = [](const std::string& words) { return words.empty() ? dash_cell() : Cell{words}; };
  std::vector<Cell> cells{text(cost.name),
                          is_owner ? text(cost.scopes) : Cell{cost.kind, style::muted},
                          {cost.device, style::muted},
                          {format_count(cost.runs)},
                          {.text = format_duration(cost.total), .bar = share_of(cost.total.count(), all.count())},
                          {format_duration(cost.mean())}};
  if (!is_owner) {
    cells.push_back(text(cost.longest ? format_duration(*cost.longest) : ""));
    cells.push_back(text(cost.bytes ? format_size(*cost.bytes) : ""));
  }
  return cells;
}

}  // namespace

KernelTables::KernelTables()
    : names_{"kernels", kernel_columns, by_device_time}, owners_{"launchers", kernel_owner_columns, by_device_time} {}

const Shared<recording::KernelFigures>& KernelTables::figures(Scene& scene) {
  return rows_.get(scene.worker(), scene.model(), names_.order(), owners_.order());
}

void KernelTables::draw(const Scene& scene, Box box, bool by_owner) {
  const recording::KernelFigures& found = *rows_.value();
  if (found.tracing == recording::Tracing::unavailable && found.runs == 0) {
    return empty_state(box, "Kernels are unavailable", {"The program has said why on its standard error."});
  }
  if (found.runs == 0) {
    return empty_state(box, "No kernel has been traced",
                       {counting_advice(scene, "\"tidemark kernels on\" starts that in a running program.")});
  }

  Box line = box.take_top(line_height(), px(4));
  write_left(line, fmt::format("{} on the device in {}", format_duration(found.total), counted(found.runs, "run")),
             style::muted);
  write(line, describe_losses(found), {palette::warning});
  const std::vector<KernelCost>& rows = by_owner ? found.by_owner : found.by_name;
  (by_owner ? owners_ : names_).draw(box, rows.size(), [&](std::size_t row) {
    return kernel_cells(rows[row], found.total, by_owner);
  });
}

}  // namespace tidemark::viewer
