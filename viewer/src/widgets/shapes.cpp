#include "widgets/shapes.hpp"

#include <cmath>

#include "compute/format.hpp"
#include "widgets/controls.hpp"

namespace tidemark::viewer {

float gutter() { return px(10); }

void fill(const Box& box, Colour colour, float rounding) {
  ImGui::GetWindowDrawList()->AddRectFilled(box.min(), box.max(), colour, rounding);
}

void outline(const Box& box, Colour colour, float thickness) {
  ImGui::GetWindowDrawList()->AddRect(box.min(), box.max(), colour, 0, 0, thickness);
}

void swatch(Box& row, Colour colour) {
  const float side = px(10);
  const Box column = row.take_left(side, px(7));
  const float top = std::round((row.top + row.bottom - side) / 2);
  fill({column.left, top, column.right, top + side}, colour, px(2));
}

Panel panel(const Box& box, std::string_view title, std::string_view remark) {
  fill(box, palette::panel, px(7));
  Box body = box.inset(px(12), px(8));
  Box header = body.take_top(px(28), px(4));
  write_left(header, title, style::heading, px(12));
  write_left(header, remark, style::muted);
  return {header, body};
}

float panel_trim() { return 2 * px(8) + px(28) + px(4); }

void empty_state(const Box& box, std::string_view headline, std::initializer_list<std::string_view> advice) {
  const float height = px(28) + line_height() * static_cast<float>(advice.size());
  Box lines = box.inset(px(8), std::max((box.height() - height) / 2, 0.0F));
  write(lines.take_top(px(28)), headline, style::strong, Align::centre);
  for (const std::string_view line : advice) write(lines.take_top(line_height()), line, style::muted, Align::centre);
}

void portion_bar(const Box& box, std::span<const Portion> portions) {
  fill(box, colour_of(ColourRole::free));
  double total = 0;
  for (const Portion& portion : portions) total += static_cast<double>(portion.bytes);
  double before = 0;
  for (const Portion& portion : portions) {
    if (portion.bytes == 0) continue;
    const double share = static_cast<double>(portion.bytes) / total;
    const Box part{box.across(before), box.top, box.across(before + share), box.bottom};
    before += share;
    fill(part, colour_of(portion.role));
    if (part.width() > px(56)) {
      const std::string named = format_share(share) + " " + portion.name;
      write_plain(part, width_of(named) < part.width() ? named : format_share(share),
                  {text_colour_on(portion.role), Face::small}, Align::centre);
    }
    if (hovering(part)) show_tooltip(portion.name + ": " + format_size(portion.bytes) + ", " + format_share(share));
  }
}

void legend(Box& box, std::span<const Portion> portions) {
  Box row = box.take_top(line_height());
  for (const Portion& portion : portions) {
    const std::string size = format_size(portion.bytes);
    const float name = std::min(width_of(portion.name), px(220));
    if (row.left > box.left && px(26) + name + width_of(size) > row.width()) row = box.take_top(line_height());
    swatch(row, colour_of(portion.role));
    write(row.take_left(name, px(6)), portion.name, style::muted);
    write_left(row, size, {}, px(20));
  }
}

void legend_list(Box& box, std::span<const Portion> portions) {
  for (const Portion& portion : portions) {
    Box row = box.take_top(line_height());
    swatch(row, colour_of(portion.role));
    const Box size = row.take_right(px(72), px(6));
    write(row, portion.name);
    write(size, format_size(portion.bytes), style::muted, Align::right);
  }
}

Scroller::Scroller(const char* id, const Box& box, bool keys) {
  ImGui::SetCursorScreenPos(box.min());
  ImGui::BeginChild(id, {std::max(box.width(), 1.0F), std::max(box.height(), 1.0F)});
  if (const int rows = keys ? rows_asked_for(static_cast<int>(box.height() / px(48))) : 0; rows != 0) {
    ImGui::SetScrollY(std::max(ImGui::GetScrollY() + static_cast<float>(rows) * px(48), 0.0F));
  }
  const ImVec2 at = ImGui::GetCursorScreenPos();
  const float beside_bar = ImGui::GetScrollMaxY() > 0 ? px(4) : 0;
  rest = {at.x, at.y, at.x + ImGui::GetContentRegionAvail().x - beside_bar, at.y + 1e6F};
}

Scroller::~Scroller() {
  ImGui::SetCursorScreenPos(rest.min());
  ImGui::Dummy({0, 0});
  ImGui::EndChild();
}

}  // namespace tidemark::viewer
