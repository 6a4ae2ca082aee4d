#include <array>

#include <fmt/format.h>

#include "compute/concerns.hpp"
#include "compute/ledgers.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

constexpr std::array concern_columns{Column{"", 1.05F}, Column{"", 1.5}, Column{"", 5}};

constexpr std::array heap_columns{
    Column{"Heap", 1.7F},
    Column{"Requested", 1, Align::right, "Live blocks, as asked for"},
    Column{"Reserved", 1, Align::right, "Physical memory taken from the driver"},
    Column{"Peak", 1, Align::right, "The most that has been requested at once"},
    Column{"Limit", 1, Align::right, "The most that may be reserved"},
    Column{"Live blocks", 1, Align::right},
    Column{"Allocations", 1, Align::right, "Since the allocator began"},
};

void draw_tile(const Box& box, std::string_view name, const std::string& figure, Colour colour, std::string_view help) {
  fill(box, palette::panel, px(7));
  Box inside = box.inset(px(12), px(9));
  write(inside.take_top(px(18)), name, look::note);
  write(inside, figure, {colour, Face::figure});
  explain(box, help);
}

void draw_tiles(const Scene& scene, Box row, const Rates& rates) {
  constexpr float tiles = 7;
  const float width = (row.width() - (tiles - 1) * gutter()) / tiles - 0.5F;
  const auto rate_tile = [&](std::string_view name, const std::string& amount) {
    const bool known = rates.window > 0;
    draw_tile(row.take_left(width, gutter()), name, known ? amount + "/s" : std::string{unavailable},
              known ? palette::text : palette::muted,
              "In the whole process, over the " + format_seconds(rates.window) + " before the cursor");
  };
  const auto whole = [](double count) { return format_count(static_cast<std::uint64_t>(std::min(count + 0.5, 1e18))); };

  const History::Peak& peak = scene.outline().peak;
  draw_tile(row.take_left(width, gutter()), "Peak requested", format_size(peak.requested), palette::text,
            fmt::format("In {}, at {}. P goes there", scene.outline().heap_name, format_time(peak.time)));
  rate_tile("Allocations", whole(rates.allocations));
  rate_tile("Frees", whole(rates.frees));
  rate_tile("Ops", whole(rates.ops));
  rate_tile("Uploads", format_bytes(rates.uploaded));
  rate_tile("Downloads", format_bytes(rates.downloaded));
  const std::uint64_t dropped = scene.outline().latest->dropped();
  draw_tile(row, "Dropped events", format_count(dropped), dropped > 0 ? palette::warning : palette::text,
            "Events that a full ring lost, of " + format_count(scene.outline().events) + " that were kept");
}

void draw_caption(Box row, std::string_view name, const std::string& size) {
  write_on(row, name, look::muted);
  write_on(row, size, look::strong);
}

/// Two bars, of which the second opens up the start of the first.
void draw_ledger(Box& box, const DeviceAccount& device) {
  const std::vector<Portion> states = portions_of(device.bytes);
  draw_caption(box.take_top(line_height(), px(2)), "Device total", format_known_size(device.total));
  const Box whole = box.take_top(px(24), px(2));
  if (device.others && device.free) {
    const std::vector<Portion> parts{{"reserved by this process", Ink::requested, device.bytes.reserved},
                                     {"other processes and libraries", Ink::others, *device.others},
                                     {"free", Ink::free, *device.free}};
    portion_bar(whole, parts);
    legend(box, parts);
  } else {
    fill(whole, colour_of(Ink::free));
    write(box.take_top(line_height()), "What is free, and what others hold, is unavailable.", look::muted);
  }
  box.take_top(px(8));
  draw_caption(box.take_top(line_height(), px(2)), "Reserved by this process", format_size(device.bytes.reserved));
  portion_bar(box.take_top(px(24), px(2)), states);
  legend(box, states);
}

void draw_device(Box& column, const DeviceAccount& device, float least_height) {
  Table table{"heaps", heap_columns};
  const float ledger_height = px(176);
  const float height = panel_trim() + ledger_height + table.height_for(device.heaps.size());
  Box body = panel(column.take_top(std::max(height, least_height)), device.name, device.model).body;
  Box ledger = body.take_top(ledger_height);
  draw_ledger(ledger, device);
  const auto cells = [&](std::size_t index) -> std::vector<Cell> {
    const auto& [name, figures] = device.heaps[index];
    return {{name},
            {format_size(figures.bytes.requested)},
            {format_size(figures.bytes.reserved)},
            {format_size(figures.peak_requested)},
            figures.heap.limit > 0 ? Cell{format_size(figures.heap.limit)} : dash_cell(),
            {format_count(figures.live_blocks)},
            {format_count(figures.allocations)}};
  };
  table.draw(body, device.heaps.size(), cells, false);
}

void draw_devices(const Box& box, const std::vector<DeviceAccount>& devices) {
  if (devices.empty()) {
    empty_state(panel(box, "Devices").body, "No device has been used yet");
    return;
  }
  Scroller scroller{"devices", box};
  for (int index = 0; const DeviceAccount& device : devices) {
    if (index > 0) scroller.rest.take_top(gutter());
    ImGui::PushID(index++);
    draw_device(scroller.rest, device, devices.size() == 1 ? box.height() : 0);
    ImGui::PopID();
  }
}

class OverviewScreen final : public Screen {
 public:
  OverviewScreen() { concern_table_.row_points = 29; }

  void draw(Scene& scene, Box box) override {
    Worker& worker = scene.worker();
    const auto& concerns = concerns_.get(worker, scene.outline().latest, scene.outline().extent.begin);
    const auto& rates = rates_.get(worker, scene.feed().history, scene.model());
    const auto& devices = devices_.get(worker, scene.model());
    const auto& owners = owners_.get(worker, scene.model(), scene.heap());
    if (!concerns || !rates || !devices || !owners) return;

    draw_concerns(scene, box, *concerns);
    draw_tiles(scene, box.take_top(px(68), gutter()), *rates);
    draw_devices(box.take_left(box.width() * 0.56F, gutter()), *devices);
    owners_table_.draw(scene, panel(box, "Largest owners", heap_and_time(scene)).body, *owners, concerns->empty());
  }

 private:
  void draw_concerns(Scene& scene, Box& box, const std::vector<Concern>& concerns) {
    if (concerns.empty()) {
      const Box card = box.take_top(px(44), gutter());
      fill(card, palette::panel, px(7));
      Box row = card.inset(px(12), 0);
      swatch(row, palette::good);
      write_on(row, "Nothing needs attention", look::heading, px(12));
      write(row, "No OOM, leak, unusable pointer, bouncing buffer or spill has been seen.", look::muted);
      return;
    }

    const float height = std::min(panel_trim() + concern_table_.height_for(concerns.size()), box.height() * 0.42F);
    const Box body = panel(box.take_top(height, gutter()), "Needs attention", "click one to see more").body;
    const auto cells = [&](std::size_t index) -> std::vector<Cell> {
      const Concern& concern = concerns[index];
      const Colour colour = concern.severity == Concern::Severity::fault ? palette::fault : palette::warning;
      return {{concern.title, {colour, Face::strong}, colour},
              concern.site ? place_cell(*concern.site) : Cell{},
              {concern.detail}};
    };
    if (concern_table_.draw(body, concerns.size(), cells) < Table::Event::clicked) return;

    const Concern& concern = concerns[concern_table_.selected.value_or(0)];
    scene.screen = concern.screen;
    if (concern.heap != HeapId{}) scene.choose_heap(concern.heap);
    scene.go_to(concern.time ? Landmark{Landmark::Kind::time, *concern.time} : Landmark{Landmark::Kind::end});
  }

  Derived<concerns_in> concerns_;
  Derived<rates_before> rates_;
  Derived<device_accounts> devices_;
  Derived<owners_in> owners_;
  Table concern_table_{"concerns", concern_columns};
  OwnersTable owners_table_;
};

}  // namespace

std::unique_ptr<Screen> make_overview_screen() { return std::make_unique<OverviewScreen>(); }

}  // namespace tidemark::viewer
