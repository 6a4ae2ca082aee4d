#pragma once

#include <imgui.h>

#include "compute/colour_role.hpp"

namespace tidemark::viewer {

using Colour = ImU32;

/// From 0xRRGGBB.
constexpr Colour rgb(unsigned hex, unsigned alpha = 255) {
  return IM_COL32(hex >> 16 & 255, hex >> 8 & 255, hex & 255, alpha);
}

constexpr Colour with_alpha(Colour colour, unsigned alpha) {
  return (colour & ~IM_COL32_A_MASK) | alpha << IM_COL32_A_SHIFT;
}

namespace palette {

inline constexpr Colour background = rgb(0x11151c);
inline constexpr Colour panel = rgb(0x1a202a);
inline constexpr Colour raised = rgb(0x262e3b);
inline constexpr Colour hovered = rgb(0x323c4d);
inline constexpr Colour selected = rgb(0x2b4565);
inline constexpr Colour rule = rgb(0x2c3543);

inline constexpr Colour text = rgb(0xe4e9f0);
inline constexpr Colour muted = rgb(0x96a1b2);
inline constexpr Colour accent = rgb(0x8cc4f5);

// Never the only sign of what they mean: each comes with a word.
inline constexpr Colour fault = rgb(0xff8070);
inline constexpr Colour warning = rgb(0xeedd88);
inline constexpr Colour good = rgb(0x44bb99);

}  // namespace palette

Colour colour_of(ColourRole role);
/// Dark or light, whichever can be read on that colour.
Colour text_colour_on(ColourRole role);

/// Sets the style of ImGui and ImPlot afresh.
void apply_theme(float scale);

}  // namespace tidemark::viewer
