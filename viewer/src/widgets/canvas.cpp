#include "widgets/canvas.hpp"

#include <cmath>

#include <implot.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

#include "widgets/theme.hpp"

namespace tidemark::viewer {
namespace {

ImFont* add_font(const std::filesystem::path& file, const ImFontConfig& config) {
  // ImGui would abort.
  if (!std::filesystem::is_regular_file(file)) throw SystemError{"the font " + quote(file.string()) + " is missing"};
  return ImGui::GetIO().Fonts->AddFontFromFileTTF(file.c_str(), 0, &config);
}

/// With DejaVu behind it, for the scripts and symbols that it lacks.
ImFont* load_font(const std::filesystem::path& folder, const char* name) {
  ImFontConfig config;
  ImFont* font = add_font(folder / name, config);
  config.MergeMode = true;
  add_font(folder / "DejaVuSans.ttf", config);
  font->FallbackChar = u'□';
  return font;
}

}  // namespace

Canvas::Canvas(const std::filesystem::path& prefix)
    : imgui_{ImGui::CreateContext(), ImGui::DestroyContext}, implot_{ImPlot::CreateContext(), ImPlot::DestroyContext} {
  ImGuiIO& io = ImGui::GetIO();
  io.UserData = this;
  io.IniFilename = nullptr;
  io.ConfigInputTextCursorBlink = false;  // it would need frames while nothing happens

  const std::filesystem::path fonts = prefix / "share/tidemark/fonts";
  regular_ = load_font(fonts, "Ubuntu-R.ttf");
  medium_ = load_font(fonts, "Ubuntu-M.ttf");
  mono_ = load_font(fonts, "UbuntuMono-R.ttf");
  set_scale(1);
}

Canvas::~Canvas() = default;

Canvas& Canvas::current() { return *static_cast<Canvas*>(ImGui::GetIO().UserData); }

void Canvas::set_scale(float scale) {
  if (scale == scale_) return;
  scale_ = scale;
  apply_theme(scale);
}

Canvas::Font Canvas::font(Face face) const {
  const auto sized = [this](ImFont* font, float points) { return Font{font, std::round(points * scale_)}; };
  switch (face) {
    case Face::strong:
      return sized(medium_, 16);
    case Face::small:
      return sized(regular_, 14);
    case Face::heading:
      return sized(medium_, 18);
    case Face::figure:
      return sized(medium_, 25);
    case Face::code:
      return sized(mono_, 16);
    default:
      return sized(regular_, 16);
  }
}

void Canvas::begin_frame() {
  frame_text_.clear();
  ImGui::NewFrame();
}

void Canvas::note_text(const Box& where, std::string_view text) {
  if (!frame_text_.empty()) {
    const float middle = (where.top + where.bottom) / 2;
    const bool same_row = middle > last_text_box_.top && middle < last_text_box_.bottom;
    frame_text_ += same_row ? "  " : "\n";
  }
  frame_text_ += text;
  last_text_box_ = where;
}

float px(float points) { return std::round(points * Canvas::current().scale()); }

}  // namespace tidemark::viewer
