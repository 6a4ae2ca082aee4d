#pragma once

#include <algorithm>

#include <imgui.h>

// This folder holds what the screens draw with. Every text reaches ImGui as glyphs on a draw list, never as a format or
// an id, so whatever a program has put in its labels stays plain text.
namespace tidemark::viewer {

/// Part of the window, in pixels. Screens are laid out by cutting boxes from the sides of boxes.
struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  ImVec2 min() const { return {left, top}; }
  ImVec2 max() const { return {right, bottom}; }
  /// The x that lies this fraction of the way across.
  float across(double fraction) const { return left + static_cast<float>(fraction * width()); }
  double fraction_at(float x) const { return width() > 0 ? (x - left) / width() : 0; }

  Box inset(float x, float y) const {
    x = std::min(x, width() / 2);
    y = std::min(y, height() / 2);
    return {left + x, top + y, right - x, bottom - y};
  }

  // Each returns what it cuts off, and leaves this box with the rest, less a gap. Cuts fall between whole pixels.
  Box take_top(float size, float gap = 0) {
    const Box cut{left, top, right, top + fitted(size, height())};
    top = std::min(cut.bottom + gap, bottom);
    return cut;
  }
  Box take_bottom(float size, float gap = 0) {
    const Box cut{left, bottom - fitted(size, height()), right, bottom};
    bottom = std::max(cut.top - gap, top);
    return cut;
  }
  Box take_left(float size, float gap = 0) {
    const Box cut{left, top, left + fitted(size, width()), bottom};
    left = std::min(cut.right + gap, right);
    return cut;
  }
  Box take_right(float size, float gap = 0) {
    const Box cut{right - fitted(size, width()), top, right, bottom};
    right = std::max(cut.left - gap, left);
    return cut;
  }

 private:
  static float fitted(float size, float room) {
    return std::max(std::min(static_cast<float>(static_cast<int>(size + 0.99F)), room), 0.0F);
  }
};

}  // namespace tidemark::viewer
