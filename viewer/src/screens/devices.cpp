#include "screens/devices.hpp"

#include <algorithm>
#include <array>

#include "tidemark/recording/wording.hpp"

#include "widgets/shapes.hpp"
#include "widgets/table.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array heap_columns{
    Column{"Heap", 1.7F},
    Column{"Requested", 1, Align::right, "Live blocks, as asked for"},
    Column{"Reserved", 1, Align::right, "Memory taken from the driver, with any that is overflowed or asleep"},
    Column{"Peak", 1, Align::right, "The most that has been requested at once"},
    Column{"Limit", 1, Align::right, "The most that the device may hold for it"},
    Column{"Live blocks", 1, Align::right},
    Column{"Allocations", 1, Align::right, "Since the allocator began"},
};

/// For a device on which a framework has a cache.
constexpr std::array cached_heap_columns{
    Column{"Heap", 2.3F, Align::left,
           "A framework's cache has its memory from the heap above it, and is counted only in its own row"},
    heap_columns[1],
    heap_columns[2],
    heap_columns[3],
    Column{"Blocks", 0.8F, Align::right, "Those that are live"},
    Column{"Hit rate", 0.9F, Align::right, "The requests that took nothing more from the driver"},
    Column{"Fragmented", 1.15F, Align::right, "The share of the cached bytes that lie outside the largest hole"},
};

constexpr std::array library_columns{
    Column{"Library", 2.2F, Align::left,
           "Whoever called CUDA. Contexts, code and the driver's rounding are unattributed"},
    Column{"Memory", 1},
    Column{"Reserved", 1.2F, Align::right, "What it has taken from the driver"},
    Column{"In bytes", 1.6F, Align::right},
    Column{"Peak", 1, Align::right},
};

/// With room for the categories' legend to take two lines.
float ledger_height(const DeviceBreakdown& device) { return px(device.categories.empty() ? 166 : 270); }

float libraries_height(const DeviceBreakdown& device) {
  return device.libraries.empty() ? 0
                                  : Table{"libraries", library_columns}.height_for(device.libraries.size()) + px(10);
}

float heaps_height(const DeviceBreakdown& device) {
  return Table{"heaps", heap_columns}.height_for(device.heaps.size());
}

float device_height(const DeviceBreakdown& device) {
  return panel_trim() + ledger_height(device) + libraries_height(device) + heaps_height(device);
}

void draw_caption(Box row, std::string_view name, const std::string& size, const std::string& remark = {}) {
  write_left(row, name, style::muted);
  write_left(row, size, style::strong);
  write(row, remark, {palette::warning});
}

/// Each bar divides the first part of the one above it.
void draw_ledger(Box& box, const DeviceBreakdown& device) {
  const std::vector<Portion> states = portions_of(device.bytes);
  draw_caption(box.take_top(line_height(), px(2)), "Device total", format_known_size(device.total));
  portion_bar(box.take_top(px(24), px(2)), device.parts);
  legend(box, device.parts);
  box.take_top(px(8));
  const std::string away = recording::describe(device.off_device);
  draw_caption(box.take_top(line_height(), px(2)), "Reserved by this process", format_size(device.bytes.reserved),
               away.empty() ? "" : "Off the device: " + away);
  portion_bar(box.take_top(px(24), px(2)), states);
  legend(box, states);
  if (device.categories.empty()) return;
  box.take_top(px(8));
  draw_caption(box.take_top(line_height(), px(2)), "Requested", format_size(device.bytes.requested));
  portion_bar(box.take_top(px(24), px(2)), device.categories);
  legend(box, device.categories);
}

void draw_libraries(const Box& box, const std::vector<DeviceBreakdown::Library>& libraries) {
  const auto cells = [&](std::size_t index) -> std::vector<Cell> {
    const auto& [name, kind, reserved, peak] = libraries[index];
    return {{name},
            {kind, style::muted},
            {format_known_size(reserved)},
            reserved ? Cell{format_count(*reserved)} : dash_cell(),
            peak ? Cell{format_size(*peak)} : dash_cell()};
  };
  if (!libraries.empty()) Table{"libraries", library_columns}.draw(box, libraries.size(), cells, false);
}

void draw_heaps(const Box& box, const std::vector<DeviceBreakdown::Heap>& heaps) {
  const bool has_cache = std::ranges::any_of(heaps, [](const DeviceBreakdown::Heap& heap) {
    return heap.figures.heap.role != recording::Heap::Role::allocator;
  });
  const auto share_cell = [](std::optional<double> share) { return share ? Cell{format_share(*share)} : dash_cell(); };
  const auto cells = [&](std::size_t index) {
    const auto& [name, figures, is_nested, hit_rate, fragmentation] = heaps[index];
    std::vector<Cell> row{{is_nested ? "  └ " + name : name},
                          {format_size(figures.bytes.requested)},
                          {format_size(figures.bytes.reserved)},
                          {format_size(figures.peak_requested)}};
    const Cell blocks{format_count(figures.live_blocks)};
    const Cell limit = figures.heap.limit > 0 ? Cell{format_size(figures.heap.limit)} : dash_cell();
    if (has_cache) {
      row.insert(row.end(), {blocks, share_cell(hit_rate), share_cell(fragmentation)});
    } else {
      row.insert(row.end(), {limit, blocks, Cell{format_count(figures.allocations)}});
    }
    return row;
  };
  (has_cache ? Table{"cached heaps", cached_heap_columns} : Table{"heaps", heap_columns})
      .draw(box, heaps.size(), cells, false);
}

void draw_device(Box& column, const DeviceBreakdown& device, float least_height) {
  Box body = panel(column.take_top(std::max(device_height(device), least_height)), device.name, device.model).body;
  Box ledger = body.take_top(ledger_height(device));
  draw_ledger(ledger, device);
  draw_heaps(body.take_top(heaps_height(device), px(10)), device.heaps);
  draw_libraries(body, device.libraries);
}

}  // namespace

float devices_height(const std::vector<DeviceBreakdown>& devices) {
  float height = 0;
  for (const DeviceBreakdown& device : devices) height += (height > 0 ? gutter() : 0) + device_height(device);
  return std::max(height, px(290));
}

void draw_devices(const Box& box, const std::vector<DeviceBreakdown>& devices) {
  if (devices.empty()) {
    empty_state(panel(box, "Devices").body, "No device has been used yet");
    return;
  }
  Scroller scroller{"devices", box};
  for (int index = 0; const DeviceBreakdown& device : devices) {
    if (index > 0) scroller.rest.take_top(gutter());
    ImGui::PushID(index++);
    draw_device(scroller.rest, device, devices.size() == 1 ? box.height() : 0);
    ImGui::PopID();
  }
}

}  // namespace tidemark::viewer
