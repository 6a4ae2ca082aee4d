#include <algorithm>
#include <cmath>
#include <utility>

#include "tidemark/recording/wording.hpp"

#include "compute/map.hpp"
#include "screens/parts.hpp"
#include "screens/screen.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

/// Where a picture's cells lie in the window.
struct MapArea {
  Box box;
  MapGrid grid;

  float row_height() const { return box.height() / static_cast<float>(grid.rows); }

  Box row(std::size_t index) const {
    const float top = box.top + row_height() * static_cast<float>(index);
    return {box.left, std::round(top), box.right, std::round(top + row_height()) - px(3)};
  }

  Box place(const MapPicture::Run& run) const {
    const Box line = row(run.row);
    const auto columns = static_cast<double>(grid.columns);
    return {std::round(box.across(run.begin / columns)), line.bottom - std::round(line.height() * run.fill),
            std::round(box.across(run.end / columns)), line.bottom};
  }

  /// How far through the map a point is, in the order of reading.
  double fraction_at(ImVec2 point) const {
    const auto rows = static_cast<double>(grid.rows);
    const double index =
        std::clamp<double>(std::floor((point.y - box.top) / std::max(row_height(), 1.0F)), 0, rows - 1);
    return (index + std::clamp(box.fraction_at(point.x), 0.0, 1.0)) / rows;
  }
};

void draw_runs(const MapArea& area, const MapPicture& picture, std::optional<std::size_t> selected) {
  const Inventory& inventory = *picture.space->inventory;
  const float hairline = px(1);
  const float widest_unnamed = px(66);
  std::vector<Box> outlines;
  std::uint32_t named = Inventory::none;
  for (const MapPicture::Run& run : picture.runs) {
    Box box = area.place(run);
    if (run.item == Inventory::none) {
      fill(box, colour_of(run.role));
      continue;
    }
    box.right -= hairline;
    fill(box, colour_of(run.role));
    if (run.item == selected) outlines.push_back(box);
    if (box.width() <= widest_unnamed || std::exchange(named, run.item) == run.item) continue;
    const Inventory::Item& block = inventory.items[run.item];
    const std::string& label = inventory.origins[block.origin].site.label;
    const std::string words = box.width() > px(110) && label != label_text("") ? format_size(block.bytes) + "  " + label
                                                                               : format_size(block.bytes);
    write_plain(box.inset(px(5), 0), words, {text_colour_on(run.role), Face::small});
  }
  // A stripe leaves each block its own colour and name.
  for (const MapPicture::Run& run : picture.off_device) {
    Box box = area.place({.row = run.row, .begin = run.begin, .end = run.end});
    fill(box, with_alpha(palette::background, 60));
    fill(box.take_bottom(px(5)), colour_of(run.role));
  }
  for (const Box& box : outlines) outline(box, palette::text);
}

void draw_addresses(const Box& margin, const MapArea& area, const MapPicture& picture) {
  for (std::size_t index = 0; index < picture.grid.rows; ++index) {
    const Box row = area.row(index);
    const auto address = picture.space->address_at(picture.position_at(index, 0));
    write_plain({margin.left, row.top, margin.right, row.bottom}, address ? format_address(*address) : "no memory",
                {palette::muted, Face::code}, Align::right);
  }
}

void draw_map_key(Box& side, std::string_view title, const std::vector<Portion>& portions) {
  const float height = panel_trim() + line_height() * static_cast<float>(portions.size());
  Box key = panel(side.take_top(height, gutter()), title).body;
  legend_list(key, portions);
}

/// Explains what is under the mouse, and returns it if it is a block.
std::optional<std::size_t> point_at(const MapArea& area, const MapPicture& picture) {
  const AddressSpace& space = *picture.space;
  const auto cells = static_cast<double>(picture.grid.rows * picture.grid.columns);
  const double position = picture.position_at(0, area.fraction_at(ImGui::GetMousePos()) * cells);
  const std::optional<std::size_t> block = space.block_at(position, picture.cell);
  if (block) {
    const Inventory& inventory = *space.inventory;
    show_tooltip(inventory.origins[inventory.items[*block].origin].site.label, facts_about(inventory, *block));
  } else if (const auto address = space.address_at(position)) {
    const AddressSpace::Region hole = space.hole_at(*address);
    show_tooltip(
        "Cached, and free for reuse",
        std::vector<Fact>{{"Size", format_size(hole.bytes)},
                          {"Off device", recording::describe(space.inventory->off_device(hole.address, hole.bytes))},
                          {"Address", format_address(hole.address), style::code}});
  } else {
    show_tooltip("These addresses have no memory behind them. Long stretches of them are shortened.");
  }
  return block;
}

class MapScreen final : public Screen {
 public:
  void draw(Scene& scene, Box box) override {
    Box side = box.take_right(px(300), gutter());
    auto [header, body] = panel(box, "Address range", heap_and_time(scene));
    Box choices =
        header.take_right(width_of("Colour by") + width_of("labelstatestreamage") + 4 * button_width("") + px(27));
    write_left(choices, "Colour by", style::muted);
    // With a single label, colouring by label would show nothing.
    ColourBy by = by_.value_or(scene.info().labels.names.size() > 1 ? ColourBy::label : ColourBy::age);
    if (choose(choices, {"label", "state", "stream", "age"}, by)) by_ = by;

    if (!scene.inventory()) return;
    const auto& space = space_.get(scene.worker(), scene.inventory());
    if (!space) return;
    const Box footer = body.take_bottom(line_height());
    const Box margin = body.take_left(px(116), px(10));
    const MapGrid grid{static_cast<std::size_t>(std::max(body.height() / px(26), 1.0F)),
                       static_cast<std::size_t>(std::max(body.width() / px(4), 1.0F))};
    const auto& picture = picture_.get(scene.worker(), space, window_, grid, by, scene.info().labels);
    if (!picture) return;

    const Inventory& inventory = *picture->space->inventory;
    const std::optional<std::size_t> selected = scene.selection ? inventory.find(*scene.selection) : std::nullopt;
    if (picture->space->length == 0) {
      say_nothing_is_live(scene, body);
    } else {
      const MapArea area{body, picture->grid};
      draw_addresses(margin, area, *picture);
      draw_runs(area, *picture, selected);
      take_input(scene, area, *picture);
      draw_footer(footer, *picture);
    }

    draw_map_key(side, "In the heap", picture->legend);
    if (!picture->off_device_legend.empty())
      draw_map_key(side, "Underlined: off the device", picture->off_device_legend);
    item_panel_.draw(scene, side, inventory, selected);
  }

 private:
  void take_input(Scene& scene, const MapArea& area, const MapPicture& picture) {
    const auto rows = static_cast<double>(picture.grid.rows);
    const double shortest = rows * static_cast<double>(picture.grid.columns) / picture.space->length;
    const MouseState touched = mouse_area("map", area.box);
    const ImGuiIO& io = ImGui::GetIO();
    const double under = area.fraction_at(io.MousePos);

    if (touched.hovered && io.MouseWheel != 0) window_ = window_.zoomed(std::pow(0.7, io.MouseWheel), under, shortest);
    if (touched.held) {
      const ImVec2 before{io.MousePos.x - io.MouseDelta.x, io.MousePos.y - io.MouseDelta.y};
      window_ = window_.panned(area.fraction_at(before) - under);
    } else if (touched.hovered) {
      const std::optional<std::size_t> block = point_at(area, picture);
      if (touched.clicked && io.MouseDragMaxDistanceSqr[0] < px(4) * px(4)) {
        scene.selection = block ? std::optional{picture.space->inventory->key_of(*block)} : std::nullopt;
      }
    }

    if (typed('+') || typed('=')) window_ = window_.zoomed(0.5, 0.5, shortest);
    if (typed('-')) window_ = window_.zoomed(2, 0.5, shortest);
    if (typed('f')) window_ = {};
    window_ = window_.panned(rows_asked_for(static_cast<int>(rows)) / rows);
  }

  void draw_footer(Box row, const MapPicture& picture) const {
    const AddressSpace& space = *picture.space;
    const std::string holes = counted(space.holes, "hole") + ", the largest " + format_size(space.largest_hole);
    write_left(row, counted(space.inventory->blocks, "block") + " and " + (space.holes > 0 ? holes : "no holes"));
    const std::string scale = "A row is " + format_bytes(picture.cell * static_cast<double>(picture.grid.columns));
    write(row, scale + (window_.length < 1 ? ". Drag to move; F shows all" : ". Scroll to zoom"), style::note,
          Align::right);
  }

  std::optional<ColourBy> by_;
  MapWindow window_;
  AsyncMemo<address_space_of> space_;
  AsyncMemo<picture_of> picture_;
  ItemPanel item_panel_;
};

}  // namespace

std::unique_ptr<Screen> make_map_screen() { return std::make_unique<MapScreen>(); }

}  // namespace tidemark::viewer
