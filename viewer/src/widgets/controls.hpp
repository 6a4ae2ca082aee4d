#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "widgets/text.hpp"

namespace tidemark::viewer {

// Keys count only while no text is being entered.

/// By the character, so that it is the same on any layout of keyboard.
bool typed(char character);
/// It repeats while the key is held.
bool pressed(ImGuiKey key);
/// How far the keys ask to move down a list.
int rows_asked_for(int page);

struct MouseState {
  bool hovered = false;
  bool clicked = false;  ///< with the left button, on its release
  bool held = false;     ///< with any button that went down there
};

/// Makes a box respond to the mouse. `id` and `index` identify it to ImGui, and are never a user's text.
MouseState mouse_area(const char* id, const Box& box, int index = 0);

/// Cuts a button from the left of a row. `label` is its id too.
bool button(Box& row, const char* label, std::string_view help, bool lit = false, float least_width = 0);
float button_width(const char* label);

/// Cuts a button for each choice from the left of a row, and lets C go through them. Returns the one to use now.
std::size_t choose_among(Box& row, std::initializer_list<const char*> choices, std::size_t current);

/// Returns whether it has changed the value.
template <class Enum>
bool choose(Box& row, std::initializer_list<const char*> choices, Enum& value) {
  const Enum before = value;
  value = static_cast<Enum>(choose_among(row, choices, static_cast<std::size_t>(value)));
  return value != before;
}

struct MenuEntry {
  std::string name;
  std::string note;
  bool is_current = false;
};

/// A button that drops a list down. Returns the index of the entry that has been clicked.
std::optional<std::size_t> menu(const char* id, const Box& box, std::string_view label, std::string_view help,
                                std::size_t count, const std::function<MenuEntry(std::size_t)>& entry_at);
float menu_width(std::string_view label);

/// A line to type in, which "/" goes to. Returns whether Enter was pressed in it.
bool text_field(const char* id, const Box& box, const char* hint, std::string& text);

}  // namespace tidemark::viewer
