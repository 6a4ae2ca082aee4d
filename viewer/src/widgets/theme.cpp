#include "widgets/theme.hpp"

#include <array>
#include <cmath>
#include <utility>

#include <implot.h>

namespace tidemark::viewer {

Colour colour_of(ColourRole role) {
  // The hues are those of Paul Tol's "light" scheme, which people with any common colour blindness can tell apart.
  // Ages differ in lightness.
  constexpr std::array<Colour, role_count> colours{
      rgb(0x77aadd), rgb(0xeedd88), rgb(0xee8866), rgb(0x3f4e68),  // the states
      rgb(0xc3d3e6), rgb(0xb08fd0), rgb(0x8a919c), rgb(0x2d3542),  // reserved, unattributed, others and free
      rgb(0xcc4499), rgb(0x5f54a8), rgb(0xc99bdd),                 // overflowed, asleep and offloaded
      rgb(0x77aadd), rgb(0xee8866), rgb(0xeedd88), rgb(0x44bb99),  // the series
      rgb(0xffaabb), rgb(0x99ddff), rgb(0xaaaa00), rgb(0xdddddd), rgb(0xe8dc8a),
      rgb(0xa9d48e), rgb(0x68c0a4), rgb(0x52a8c4), rgb(0x5683cc), rgb(0x7560b8),
  };
  return colours[static_cast<std::size_t>(role)];
}

Colour text_colour_on(ColourRole role) {
  const bool dark = role == ColourRole::cached || role == ColourRole::free || role == ColourRole::overflowed ||
                    role == ColourRole::asleep || role == age_role(age_role_count - 1);
  return dark ? palette::text : palette::background;
}

void apply_theme(float scale) {
  const auto scaled = [scale](float x, float y) { return ImVec2{std::round(x * scale), std::round(y * scale)}; };

  ImGuiStyle& style = ImGui::GetStyle();
  style = ImGuiStyle{};
  style.FontSizeBase = std::round(16 * scale);
  style.WindowPadding = scaled(10, 8);
  style.FramePadding = scaled(9, 6);
  style.CellPadding = scaled(7, 0);
  style.ItemSpacing = scaled(14, 0);
  style.WindowBorderSize = 0;
  style.PopupRounding = style.FrameRounding = style.ScrollbarRounding = 5 * scale;
  style.ScrollbarSize = std::round(12 * scale);
  style.GrabMinSize = 24 * scale;

  constexpr Colour clear = 0;
  for (const auto& [part, colour] : std::initializer_list<std::pair<ImGuiCol, Colour>>{
           {ImGuiCol_Text, palette::text},
           {ImGuiCol_TextDisabled, palette::muted},
           {ImGuiCol_WindowBg, palette::background},
           {ImGuiCol_PopupBg, palette::raised},
           {ImGuiCol_Border, palette::hovered},
           {ImGuiCol_FrameBg, palette::raised},
           {ImGuiCol_Header, palette::selected},
           {ImGuiCol_HeaderHovered, palette::hovered},
           {ImGuiCol_HeaderActive, palette::selected},
           {ImGuiCol_ScrollbarBg, clear},
           {ImGuiCol_ScrollbarGrab, palette::hovered},
           {ImGuiCol_TableHeaderBg, palette::panel},
           {ImGuiCol_TableRowBgAlt, rgb(0xffffff, 6)},
           {ImGuiCol_TableBorderStrong, clear},
           {ImGuiCol_TableBorderLight, clear},
           {ImGuiCol_NavCursor, clear},
       }) {
    style.Colors[part] = ImGui::ColorConvertU32ToFloat4(colour);
  }

  ImPlotStyle& plot = ImPlot::GetStyle();
  plot = ImPlotStyle{};
  plot.PlotPadding = {0, 0};
  plot.PlotMinSize = {1, 1};
  plot.PlotBorderSize = 0;
  plot.MinorAlpha = 1;
  plot.Colors[ImPlotCol_PlotBg] = ImGui::ColorConvertU32ToFloat4(with_alpha(palette::background, 130));
  plot.Colors[ImPlotCol_AxisGrid] = ImGui::ColorConvertU32ToFloat4(palette::rule);
}

}  // namespace tidemark::viewer
