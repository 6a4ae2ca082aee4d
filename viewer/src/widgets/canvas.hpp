#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <imgui.h>

#include "widgets/box.hpp"

struct ImPlotContext;

namespace tidemark::viewer {

enum class Face : std::uint8_t { body, strong, small, heading, figure, code };

/// The contexts of ImGui and ImPlot, with the fonts and the theme. There is one at a time, as theirs are global.
class Canvas {
 public:
  struct Font {
    ImFont* font = nullptr;
    float size = 0;
  };

  /// `prefix` holds share/tidemark/fonts. Throws SystemError if one is missing.
  explicit Canvas(const std::filesystem::path& prefix);
  Canvas(const Canvas&) = delete;
  Canvas& operator=(const Canvas&) = delete;
  ~Canvas();

  static Canvas& current();

  /// Pixels to a point. It is set between frames.
  void set_scale(float scale);
  float scale() const { return scale_; }
  Font font(Face face) const;

  void begin_frame();
  /// Notes a text that is being drawn there.
  void note_text(const Box& where, std::string_view text);
  /// The text of the last frame, in the order of drawing, with a line for each row of it.
  const std::string& frame_text() const { return frame_text_; }

 private:
  std::unique_ptr<ImGuiContext, void (*)(ImGuiContext*)> imgui_;
  std::unique_ptr<ImPlotContext, void (*)(ImPlotContext*)> implot_;
  ImFont* regular_ = nullptr;
  ImFont* medium_ = nullptr;
  ImFont* mono_ = nullptr;
  float scale_ = 0;
  std::string frame_text_;
  Box last_text_box_;
};

/// Points, as whole pixels.
float px(float points);

}  // namespace tidemark::viewer
