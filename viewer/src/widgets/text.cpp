#include "widgets/text.hpp"

#include <cfloat>
#include <cmath>

namespace tidemark::viewer {
namespace {

/// As much of the text as is no wider than `room`, which costs nothing for the rest of it.
std::pair<std::string_view, float> fitting(const Canvas::Font& font, std::string_view text, float room) {
  const char* end = text.begin();
  const float width = font.font->CalcTextSizeA(font.size, room, 0, text.begin(), text.end(), &end).x;
  return {{text.begin(), end}, width};
}

/// Returns whether all of it fitted.
bool draw_line(const Box& box, std::string_view text, TextStyle style, Align align) {
  const Canvas::Font font = Canvas::current().font(style.face);
  auto [shown, width] = fitting(font, text, box.width() + 1);
  const bool whole = shown.size() == text.size();
  std::string ellipsis;
  if (!whole) {
    ellipsis = "…";
    if (style.keeps_line) ellipsis += text.substr(std::min(text.rfind(':'), text.size()));
    const float room = box.width() - width_of(ellipsis, style.face);
    if (room <= 0) return false;
    std::tie(shown, width) = fitting(font, text, room);
    align = Align::left;
  }
  const float slack = align == Align::left ? 0 : box.width() - width;
  const ImVec2 at{std::round(box.left + (align == Align::centre ? slack / 2 : slack)),
                  std::round((box.top + box.bottom - font.size) / 2)};
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddText(font.font, font.size, at, style.colour, shown.data(), shown.data() + shown.size());
  if (!whole) list.AddText(font.font, font.size, {at.x + width, at.y}, style.colour, ellipsis.c_str());
  return whole;
}

/// ImGui only replaces an earlier tooltip of the same frame when it is given a format.
bool begin_only_tooltip() {
  ImGui::SetTooltip("%s", "");
  if (!ImGui::BeginTooltip()) return false;
  ImGui::SetCursorPos(ImGui::GetStyle().WindowPadding);
  return true;
}

}  // namespace

float width_of(std::string_view text, Face face) {
  return text.empty() ? 0 : fitting(Canvas::current().font(face), text, FLT_MAX).second;
}

float line_height() { return px(23); }

void write(const Box& box, std::string_view text, TextStyle style, Align align) {
  if (text.empty() || !ImGui::IsRectVisible(box.min(), box.max())) return;
  Canvas::current().note_text(box, text);
  if (!draw_line(box, text, style, align)) explain(box, text);
}

void write_left(Box& row, std::string_view text, TextStyle style, float gap) {
  if (!text.empty()) write(row.take_left(width_of(text, style.face), gap), text, style);
}

void write_right(Box& row, std::string_view text, TextStyle style, float gap) {
  if (!text.empty()) write(row.take_right(width_of(text, style.face), gap), text, style);
}

void write_plain(const Box& box, std::string_view text, TextStyle style, Align align) {
  if (!text.empty()) draw_line(box, text, style, align);
}

void write_facts(Box& box, std::span<const Fact> facts, float name_width) {
  for (const Fact& fact : facts) {
    if (fact.value.empty()) continue;
    Box row = box.take_top(line_height());
    write(row.take_left(name_width, px(12)), fact.name, style::muted);
    write(row, fact.value, fact.style);
  }
}

bool hovering(const Box& box) { return ImGui::IsMouseHoveringRect(box.min(), box.max()) && ImGui::IsWindowHovered(); }

void show_tooltip(std::string_view text) {
  if (text.empty() || !begin_only_tooltip()) return;
  ImGui::PushTextWrapPos(px(520));
  ImGui::TextUnformatted(text.begin(), text.end());
  ImGui::PopTextWrapPos();
  const ImVec2 at = ImGui::GetItemRectMin();
  Canvas::current().note_text({at.x, at.y, at.x, at.y}, text);
  ImGui::EndTooltip();
}

void show_tooltip(std::string_view title, std::span<const Fact> facts) {
  float names = 0;
  float values = 0;
  float height = line_height();
  for (const Fact& fact : facts) {
    if (fact.value.empty()) continue;
    names = std::max(names, width_of(fact.name));
    values = std::max(values, width_of(fact.value, fact.style.face));
    height += line_height();
  }
  const float width = std::min(std::max(width_of(title, Face::strong), names + px(14) + values), px(560));
  if (!begin_only_tooltip()) return;
  const ImVec2 at = ImGui::GetCursorScreenPos();
  ImGui::Dummy({width, height});
  Box box{at.x, at.y, at.x + width, at.y + height};
  write(box.take_top(line_height()), title, style::strong);
  write_facts(box, facts, names);
  ImGui::EndTooltip();
}

void explain(const Box& box, std::string_view text) {
  if (hovering(box)) show_tooltip(text);
}

}  // namespace tidemark::viewer
