#include "widgets/table.hpp"

#include <algorithm>
#include <cmath>

#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {
namespace {

/// Nothing if the column cannot be seen.
std::optional<Box> enter_cell(std::size_t column, float height) {
  if (!ImGui::TableSetColumnIndex(static_cast<int>(column))) return std::nullopt;
  const ImVec2 at = ImGui::GetCursorScreenPos();
  return Box{at.x, at.y, at.x + ImGui::GetContentRegionAvail().x, at.y + height};
}

void draw_cell(Box box, const Cell& cell, Align align) {
  Box track = box.inset(0, box.height() / 2 - px(4));
  track.take_right(px(74));  // for the figure
  if (const float width = track.width() * static_cast<float>(std::min(cell.bar, 1.0)); width >= 1) {
    fill(track.take_right(width), with_alpha(colour_of(ColourRole::requested), 170), px(2));
  }
  if (cell.swatch) swatch(box, *cell.swatch);
  write(box, cell.text, cell.style, align);
  if (!cell.whole.empty()) explain(box, cell.whole);
}

/// Where it is narrow, the last columns give way so that the first can be read.
void set_up_columns(std::span<const Column> columns, float width) {
  constexpr std::size_t always_shown = 4;
  float needed = 0;
  for (std::size_t index = 0; index < columns.size(); ++index) {
    needed += columns[index].weight * px(72);
    const ImGuiTableColumnFlags hidden = index >= always_shown && needed > width ? ImGuiTableColumnFlags_Disabled : 0;
    ImGui::TableSetupColumn("", ImGuiTableColumnFlags_WidthStretch | hidden, columns[index].weight);
  }
}

void copy_to_clipboard(const std::vector<Cell>& cells) {
  std::string line;
  for (const Cell& cell : cells) line += (line.empty() ? "" : "\t") + (cell.whole.empty() ? cell.text : cell.whole);
  ImGui::SetClipboardText(line.c_str());
}

}  // namespace

Cell place_cell(const SiteText& site) {
  if (!site.has_line) return {site.place, style::muted};
  return {.text = site.place,
          .style = style::place,
          .whole = site.function.empty() ? site.path : site.path + " in " + site.function};
}

Cell source_cell(const SiteText& site) {
  if (site.source.empty()) return {site.scopes, style::muted};
  return {.text = site.source,
          .style = style::code,
          .whole = site.scopes.empty() ? "" : site.source + " in " + site.scopes};
}

Cell source_or_label_cell(const SiteText& site) { return site.source.empty() ? Cell{site.label} : source_cell(site); }

Cell label_cell(const SiteText& site, const ColourKey& labels) {
  return {.text = site.label, .swatch = colour_of(labels.of(site.label))};
}

Cell dash_cell() { return {"–", style::muted}; }

Table::Event Table::draw(const Box& box, std::size_t count, const Rows& rows, bool keys) {
  if (selected >= count) selected.reset();
  if (box.width() < 1 || box.height() < 1) return Event::none;
  ImGui::SetCursorScreenPos(box.min());
  constexpr ImGuiTableFlags flags = ImGuiTableFlags_ScrollY | ImGuiTableFlags_RowBg | ImGuiTableFlags_Resizable |
                                    ImGuiTableFlags_PadOuterX | ImGuiTableFlags_NoSavedSettings;
  if (!ImGui::BeginTable(id_, static_cast<int>(columns_.size()), flags, {box.width(), box.height()})) {
    return Event::none;
  }
  set_up_columns(columns_, box.width());
  if (has_header()) draw_header();
  Event event = keys ? take_keys(box, count, rows) : Event::none;

  ImGuiListClipper clipper;
  clipper.Begin(static_cast<int>(count), px(row_points));
  while (clipper.Step()) {
    for (int visible = clipper.DisplayStart; visible < clipper.DisplayEnd; ++visible) {
      const auto row = static_cast<std::size_t>(visible);
      event = std::max(event, draw_row(row, rows(row)));
    }
  }
  ImGui::EndTable();
  return event;
}

float Table::height_for(std::size_t count) const {
  return px(row_points) * static_cast<float>(count + (has_header() ? 1 : 0));
}

void Table::sort_by(std::size_t column) {
  // Figures start with the largest, and texts with A.
  const Order was = order();
  order_ = Order{column, was.column == column ? !was.descending : columns_[column].align == Align::right};
}

void Table::draw_header() {
  ImGui::TableSetupScrollFreeze(0, 1);
  ImGui::TableNextRow(ImGuiTableRowFlags_Headers, px(row_points));
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    const std::optional<Box> box = enter_cell(index, px(row_points));
    if (!box) continue;
    const Column& column = columns_[index];
    const bool sorted = order_ && order_->column == index;
    std::string title = column.title;
    if (sorted) title += order().descending ? " ▾" : " ▴";
    write(*box, title, {sorted ? palette::text : palette::muted, Face::small}, column.align);
    const MouseState touched = mouse_area("header", *box, static_cast<int>(index));
    if (touched.hovered) show_tooltip(column.help);
    if (touched.clicked && order_) sort_by(index);
  }
}

Table::Event Table::draw_row(std::size_t row, const std::vector<Cell>& cells) {
  const float height = px(row_points);
  Event event = Event::none;
  ImGui::TableNextRow(0, height);
  for (std::size_t column = 0; column < cells.size(); ++column) {
    const std::optional<Box> box = enter_cell(column, height);
    if (column == 0) {
      constexpr ImGuiSelectableFlags flags =
          ImGuiSelectableFlags_SpanAllColumns | ImGuiSelectableFlags_AllowDoubleClick;
      ImGui::PushID(static_cast<int>(row));
      if (ImGui::Selectable("", selected == row, flags, {0, height})) {
        selected = row;
        event = ImGui::IsMouseDoubleClicked(ImGuiMouseButton_Left) ? Event::opened : Event::clicked;
      }
      ImGui::PopID();
    }
    if (box) draw_cell(*box, cells[column], columns_[column].align);
  }
  return event;
}

Table::Event Table::take_keys(const Box& box, std::size_t count, const Rows& rows) {
  if (order_ && typed('s')) sort_by((order().column + 1) % columns_.size());
  if (order_ && typed('r')) sort_by(order().column);
  if (count == 0) return Event::none;
  if (selected && ImGui::GetIO().KeyCtrl && pressed(ImGuiKey_C)) copy_to_clipboard(rows(*selected));
  if (pressed(ImGuiKey_Enter) || pressed(ImGuiKey_KeypadEnter)) {
    selected = selected.value_or(0);
    return Event::opened;
  }

  const float height = px(row_points);
  const float visible = box.height() - height_for(0);
  const int moves = rows_asked_for(std::max(static_cast<int>(visible / height), 1));
  if (moves == 0) return Event::none;
  const int row = selected ? std::clamp(static_cast<int>(*selected) + moves, 0, static_cast<int>(count) - 1) : 0;
  selected = static_cast<std::size_t>(row);
  const float top = static_cast<float>(row) * height;
  ImGui::SetScrollY(std::min(std::max(ImGui::GetScrollY(), top + height - visible), top));
  return Event::moved;
}

}  // namespace tidemark::viewer
