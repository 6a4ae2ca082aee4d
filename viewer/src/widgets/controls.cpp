#include "widgets/controls.hpp"

#include <imgui_stdlib.h>

#include "tidemark/units.hpp"

#include "widgets/shapes.hpp"

namespace tidemark::viewer {

bool typed(char character) {
  const ImGuiIO& io = ImGui::GetIO();
  return !io.WantTextInput && io.InputQueueCharacters.contains(static_cast<ImWchar>(character));
}

bool pressed(ImGuiKey key) { return !ImGui::GetIO().WantTextInput && ImGui::IsKeyPressed(key); }

int rows_asked_for(int page) {
  if (pressed(ImGuiKey_DownArrow) || typed('j')) return 1;
  if (pressed(ImGuiKey_UpArrow) || typed('k')) return -1;
  if (pressed(ImGuiKey_PageDown)) return page;
  return pressed(ImGuiKey_PageUp) ? -page : 0;
}

MouseState mouse_area(const char* id, const Box& box, int index) {
  if (box.width() < 1 || box.height() < 1) return {};
  ImGui::SetCursorScreenPos(box.min());
  ImGui::PushID(index);
  const bool released = ImGui::InvisibleButton(id, {box.width(), box.height()}, ImGuiButtonFlags_MouseButtonMask_);
  ImGui::PopID();
  return {ImGui::IsItemHovered(), released && ImGui::IsMouseReleased(ImGuiMouseButton_Left), ImGui::IsItemActive()};
}

float button_width(const char* label) { return width_of(label) + px(22); }

bool button(Box& row, const char* label, std::string_view help, bool lit, float least_width) {
  const Box box = row.take_left(std::max(button_width(label), least_width), px(4));
  const MouseState touched = mouse_area(label, box);
  const Colour unlit = touched.hovered ? palette::hovered : palette::raised;
  fill(box, lit ? palette::selected : unlit, px(5));
  write(box, label, {}, Align::centre);
  if (touched.hovered) show_tooltip(help);
  return touched.clicked;
}

std::size_t choose_among(Box& row, std::initializer_list<const char*> choices, std::size_t current) {
  std::size_t chosen = typed('c') ? (current + 1) % choices.size() : current;
  std::size_t index = 0;
  for (const char* choice : choices) {
    if (button(row, choice, "C goes to the next", index == current)) chosen = index;
    ++index;
  }
  return chosen;
}

float menu_width(std::string_view label) { return std::min(width_of(label) + px(22), px(260)); }

std::optional<std::size_t> menu(const char* id, const Box& box, std::string_view label, std::string_view help,
                                std::size_t count, const std::function<MenuEntry(std::size_t)>& entry_at) {
  const MouseState touched = mouse_area(id, box);
  fill(box, touched.hovered ? palette::hovered : palette::raised, px(5));
  write(box.inset(px(10), 0), label);
  if (touched.hovered) show_tooltip(help);
  if (touched.clicked) ImGui::OpenPopup(id);

  // It opens towards the middle of the window, and scrolls if it is too long for that.
  const ImVec2 window = ImGui::GetIO().DisplaySize;
  const bool leftwards = box.across(0.5) > window.x / 2;
  ImGui::SetNextWindowPos({leftwards ? box.right : box.left, box.bottom + px(4)}, ImGuiCond_Always,
                          {leftwards ? 1.0F : 0.0F, 0});
  ImGui::SetNextWindowSizeConstraints({0, 0}, {window.x, window.y - box.bottom - px(16)});
  if (!ImGui::BeginPopup(id)) return std::nullopt;
  std::optional<std::size_t> clicked;
  for (std::size_t index = 0; index < count; ++index) {
    const MenuEntry entry = entry_at(index);
    const ImVec2 at = ImGui::GetCursorScreenPos();
    Box line{at.x, at.y, at.x + px(300), at.y + px(28)};
    ImGui::PushID(static_cast<int>(index));
    if (ImGui::Selectable("", entry.is_current, 0, {line.width(), line.height()})) clicked = index;
    ImGui::PopID();
    write_left(line, entry.name);
    write(line, entry.note, style::note, Align::right);
  }
  ImGui::EndPopup();
  return clicked;
}

bool text_field(const char* id, const Box& box, const char* hint, std::string& text) {
  ImGui::SetCursorScreenPos(box.min());
  ImGui::SetNextItemWidth(std::max(box.width(), 1.0F));
  if (typed('/')) ImGui::SetKeyboardFocusHere();
  ImGui::PushStyleVarY(ImGuiStyleVar_FramePadding, std::max((box.height() - ImGui::GetFontSize()) / 2, 0.0F));
  ImGui::PushID(id);
  const bool entered = ImGui::InputTextWithHint("", hint, &text, ImGuiInputTextFlags_EnterReturnsTrue);
  ImGui::PopID();
  ImGui::PopStyleVar();
  if (ImGui::IsItemActive()) ImGui::GetWindowDrawList()->AddRect(box.min(), box.max(), palette::accent, px(5));
  Canvas::current().note_text(box, text.empty() ? hint : printable(text));
  return entered;
}

}  // namespace tidemark::viewer
