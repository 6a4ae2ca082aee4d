#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

#include "widgets/text.hpp"

namespace tidemark::viewer {

/// Between panels.
float gutter();

void fill(const Box& box, Colour colour, float rounding = 0);
void outline(const Box& box, Colour colour, float thickness = px(2));
/// Cuts a small square of colour from the left of a row.
void swatch(Box& row, Colour colour);

struct Panel {
  Box header;  ///< what is left of it beside the title
  Box body;
};

/// A card with a title, and after it a quieter remark.
Panel panel(const Box& box, std::string_view title, std::string_view remark = {});
/// How much higher a panel is than its body.
float panel_trim();

/// Says, in the middle of a box, why there is nothing in it and what to do about that.
void empty_state(const Box& box, std::string_view headline, std::initializer_list<std::string_view> advice = {});

/// The portions side by side, each as wide as its share of them all.
void portion_bar(const Box& box, std::span<const Portion> portions);
/// Their names and sizes along rows, which it cuts from the top of the box.
void legend(Box& box, std::span<const Portion> portions);
/// The same with a row for each.
void legend_list(Box& box, std::span<const Portion> portions);

/// While it lives, drawing goes to an area that scrolls within a box.
class Scroller {
 public:
  /// With `keys`, those that move through a table scroll it.
  Scroller(const char* id, const Box& box, bool keys = false);
  Scroller(const Scroller&) = delete;
  Scroller& operator=(const Scroller&) = delete;
  ~Scroller();

  /// The area to draw in. Its height is unlimited, and whatever is cut from its top becomes the scrollable content.
  Box rest;
};

}  // namespace tidemark::viewer
