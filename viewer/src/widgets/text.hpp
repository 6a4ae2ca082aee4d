#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "widgets/box.hpp"
#include "widgets/canvas.hpp"
#include "widgets/theme.hpp"

namespace tidemark::viewer {

enum class Align : std::uint8_t { left, centre, right };

struct TextStyle {
  Colour colour = palette::text;
  Face face = Face::body;
  bool keeps_line = false;  ///< whether an ellipsis goes before the last colon, and not at the end
};

namespace style {
inline constexpr TextStyle muted{palette::muted};
inline constexpr TextStyle note{palette::muted, Face::small};
inline constexpr TextStyle strong{palette::text, Face::strong};
inline constexpr TextStyle heading{palette::text, Face::heading};
inline constexpr TextStyle code{palette::text, Face::code};
inline constexpr TextStyle place{palette::accent, Face::code, true};  ///< a file and line, wherever one is named
inline constexpr TextStyle fault{palette::fault, Face::strong};
}  // namespace style

float width_of(std::string_view text, Face face = Face::body);
/// What a line of text takes in a list.
float line_height();

/// One line, in the middle of the box's height. What does not fit ends in an ellipsis, and is whole in a tooltip.
void write(const Box& box, std::string_view text, TextStyle style = {}, Align align = Align::left);
/// Cuts the text's width, and then a gap, from the left of a row.
void write_left(Box& row, std::string_view text, TextStyle style = {}, float gap = px(10));
/// The same from the right.
void write_right(Box& row, std::string_view text, TextStyle style = {}, float gap = px(10));
/// Like `write`, but with no tooltip and left out of the frame's text: for the labels on an axis, or inside a shape.
void write_plain(const Box& box, std::string_view text, TextStyle style = {}, Align align = Align::left);

struct Fact {
  std::string name;
  std::string value;
  TextStyle style;
};

/// Cuts a line for each from the top of the box. Those with no value are left out.
void write_facts(Box& box, std::span<const Fact> facts, float name_width);

/// Whether the mouse is there, with nothing in front.
bool hovering(const Box& box);

// The last one in a frame is the one that shows.
void show_tooltip(std::string_view text);
void show_tooltip(std::string_view title, std::span<const Fact> facts);
/// A tooltip while the mouse is in the box.
void explain(const Box& box, std::string_view text);

}  // namespace tidemark::viewer
