#include <array>

#include <fmt/format.h>

#include "screens/flame_graph.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

/// In the order of Listing::Column.
constexpr std::array item_columns{
    Column{"Label", 1.9F},
    Column{"Size", 0.9F, Align::right, "As it was asked for"},
    Column{"Line", 2.2F},
    Column{"Status", 1, Align::left,
           "A buffer is host, device, both, spilled, constant or workspace. A raw block belongs to no "
           "buffer, and a pending one is freed but held for unfinished work"},
    Column{"Current", 0.75, Align::left, "Which of a buffer's sides has its latest contents"},
    Column{"Stream", 0.9F},
    Column{"Age", 0.85F, Align::right},
    Column{"Device use", 1, Align::right, "How long ago a buffer was last read or written on the device"},
    Column{"Host use", 0.9F, Align::right, "How long ago a buffer was last read or written on the host"},
    Column{"Address", 1.65F, Align::right},
};

Cell age_cell(const Inventory& inventory, Time time) {
  if (time >= Time{}) return {format_age(inventory, time)};
  return {.text = "earlier", .style = style::muted, .whole = "Before the recording began"};
}

Cell use_cell(const Inventory& inventory, const std::vector<Inventory::Use>& uses) {
  if (uses.empty()) return dash_cell();
  const Inventory::Use& use = uses.front();
  Cell cell = age_cell(inventory, use.time);
  cell.whole = fmt::format("{} at {}", use.writes ? "Written" : "Read", inventory.origins[use.origin].site.place);
  return cell;
}

std::vector<Cell> item_cells(const Inventory& inventory, std::size_t index, const ColourKey& labels) {
  const Inventory::Item& item = inventory.items[index];
  const Inventory::Origin& origin = inventory.origins[item.origin];
  const Inventory::Buffer* buffer = item.buffer == Inventory::none ? nullptr : &inventory.buffers[item.buffer];
  return {label_cell(origin.site, labels),
          {format_size(item.bytes)},
          place_cell(origin.site),
          {inventory.statuses[item.status], buffer != nullptr ? TextStyle{} : style::muted},
          buffer != nullptr ? Cell{std::string{buffer->current}} : dash_cell(),
          {origin.stream},
          index < inventory.blocks ? age_cell(inventory, item.born) : dash_cell(),
          buffer != nullptr ? use_cell(inventory, buffer->on_device) : dash_cell(),
          buffer != nullptr ? use_cell(inventory, buffer->on_host) : dash_cell(),
          item.address != 0 ? Cell{format_address(item.address), {palette::muted, Face::code}} : dash_cell()};
}

void draw_filter(Box row, Filter& filter, const Listing& listing) {
  text_field("filter", row.take_left(std::min(px(380), row.width() / 2), px(10)),
             "Filter, as in: weights -spilled >1MiB   ( / )", filter.text);
  if (filter.site) {
    const std::string words = "Only " + filter.site->label + " at " + filter.site->place + "  ×";
    const Box chip = row.take_left(std::min(width_of(words) + px(20), row.width() * 0.6F), px(10));
    fill(chip, palette::selected, px(5));
    write(chip.inset(px(10), 0), words);
    explain(chip, "Click, or press Esc, to see all lines");
    if (mouse_area("site", chip).clicked) filter.site.reset();
  }
  if (pressed(ImGuiKey_Escape)) filter = {};

  if (!listing.problem.empty()) {
    write(row, listing.problem, {palette::warning});
    return;
  }
  const std::size_t all = listing.inventory->items.size();
  const std::string rows = listing.rows.size() == all ? "" : format_count(listing.rows.size()) + " of ";
  write(row, fmt::format("{}{}, with {} live in this heap", rows, counted(all, "row"), format_size(listing.bytes)),
        style::muted, Align::right);
}

/// The first row stands in until the user selects one.
std::optional<std::size_t> shown_item(const Scene& scene, const Listing& listing) {
  if (scene.selection) return listing.inventory->find(*scene.selection);
  return listing.rows.empty() ? std::nullopt : std::optional<std::size_t>{listing.rows.front()};
}

class AllocationsScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    if (!scene.inventory()) return;
    const auto& listing = listing_.get(scene.worker(), scene.inventory(), scene.filter, table_.order());
    if (!listing) return;

    const Box side = box.take_right(px(300), gutter());
    const Box lower = box.take_bottom(box.height() * 0.4F, gutter());
    Box body = panel(box, "Blocks and buffers", heap_and_time(scene)).body;
    draw_filter(body.take_top(px(28), px(4)), scene.filter, *listing);
    draw_table(scene, body, *listing);

    draw_flame(scene, lower, listing);
    item_panel_.draw(scene, side, *listing->inventory, shown_item(scene, *listing));
  }

 private:
  void draw_flame(Scene& scene, const Box& box, const Shared<Listing>& listing) {
    auto [header, body] = panel(box, "Live bytes", "by where they were asked for; click to zoom");
    Box choices = header.take_right(width_of("Library frames") + button_width("folded") + button_width("all") + px(17));
    write_left(choices, "Library frames", style::muted);
    choose(choices, {"folded", "all"}, library_frames_);
    const auto& flame =
        flame_.get(scene.worker(), listing, scene.model(), scene.resolver(), scene.info().labels, library_frames_);
    if (flame && flame->nodes[0].blocks > 0) flame_graph_.draw(body, *flame);
  }

  void draw_table(Scene& scene, const Box& box, const Listing& listing) {
    const Inventory& inventory = *listing.inventory;
    if (inventory.items.empty()) {
      say_nothing_is_live(scene, box);
      return;
    }
    if (listing.rows.empty()) {
      empty_state(box, "Nothing passes the filter", {"Press Esc to clear it."});
      return;
    }

    const std::optional<std::size_t> item = shown_item(scene, listing);
    table_.selected = item ? listing.row_of_item[*item] : Inventory::none;
    const auto cells = [&](std::size_t row) { return item_cells(inventory, listing.rows[row], scene.info().labels); };
    if (table_.draw(box, listing.rows.size(), cells) != Table::Event::none) {
      scene.selection = inventory.key_of(listing.rows[table_.selected.value_or(0)]);
    }
  }

  Table table_{"items", item_columns, Order{Listing::size}};
  AsyncMemo<listing_of> listing_;
  LibraryFrames library_frames_ = LibraryFrames::folded;
  AsyncMemo<flame_of> flame_;
  FlameGraph flame_graph_;
  ItemPanel item_panel_;
};

}  // namespace

std::unique_ptr<Screen> make_allocations_screen() { return std::make_unique<AllocationsScreen>(); }

}  // namespace tidemark::viewer
