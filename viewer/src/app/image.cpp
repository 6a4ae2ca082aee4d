#include "app/image.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include <imgui.h>
#include <png.h>

#include "tidemark/error.hpp"
#include "tidemark/output_file.hpp"
#include "tidemark/units.hpp"

namespace tidemark::viewer {
namespace {

using Corners = std::array<ImDrawVert, 3>;

/// A quantity that changes evenly across a triangle.
class Slope {
 public:
  template <class Quantity>
  Slope(const Corners& corners, Quantity of) : origin_{corners[0].pos}, base_{of(corners[0])} {
    const ImVec2 one{corners[1].pos.x - origin_.x, corners[1].pos.y - origin_.y};
    const ImVec2 two{corners[2].pos.x - origin_.x, corners[2].pos.y - origin_.y};
    const float area = one.x * two.y - one.y * two.x;
    if (area == 0) return;
    const float to_one = of(corners[1]) - base_;
    const float to_two = of(corners[2]) - base_;
    step_ = {(to_one * two.y - to_two * one.y) / area, (to_two * one.x - to_one * two.x) / area};
  }

  float at(float x, float y) const { return base_ + step_.x * (x - origin_.x) + step_.y * (y - origin_.y); }
  bool flat() const { return step_.x == 0 && step_.y == 0; }

 private:
  ImVec2 origin_;
  float base_;
  ImVec2 step_;
};

float channel_of(ImU32 colour, int shift) { return static_cast<float>(colour >> shift & 255); }

/// The atlas holds only white glyphs and lines, so its alpha is all that matters. It is filtered as a GPU would.
float coverage_at(const ImTextureData& atlas, float u, float v) {
  const float x = std::clamp(u * static_cast<float>(atlas.Width) - 0.5F, 0.0F, static_cast<float>(atlas.Width - 1));
  const float y = std::clamp(v * static_cast<float>(atlas.Height) - 0.5F, 0.0F, static_cast<float>(atlas.Height - 1));
  const auto left = static_cast<int>(x);
  const auto top = static_cast<int>(y);
  const auto texel = [&](int column, int row) {
    const int index = std::min(row, atlas.Height - 1) * atlas.Width + std::min(column, atlas.Width - 1);
    return static_cast<float>(atlas.Pixels[(index + 1) * atlas.BytesPerPixel - 1]);
  };
  const float across = x - static_cast<float>(left);
  const float upper = std::lerp(texel(left, top), texel(left + 1, top), across);
  const float lower = std::lerp(texel(left, top + 1), texel(left + 1, top + 1), across);
  return std::lerp(upper, lower, y - static_cast<float>(top)) / 255;
}

/// Where an edge that goes downwards crosses a height. Both triangles that share it get the same answer.
float crossing(ImVec2 upper, ImVec2 lower, float y) {
  return upper.x + (lower.x - upper.x) * (y - upper.y) / (lower.y - upper.y);
}

/// The first pixel whose centre is at or past `edge`, held within the clip.
int first_pixel(float edge, float clip_from, float clip_to) {
  return static_cast<int>(std::ceil(std::fmin(std::fmax(edge, clip_from), clip_to) - 0.5F));
}

void draw_triangle(Image& image, Corners corners, const ImVec4& clip, const ImTextureData& atlas) {
  std::ranges::sort(corners, {}, [](const ImDrawVert& corner) { return corner.pos.y; });
  const Slope u{corners, [](const ImDrawVert& corner) { return corner.uv.x; }};
  const Slope v{corners, [](const ImDrawVert& corner) { return corner.uv.y; }};
  // Only alpha changes within a triangle, at the soft edges of shapes.
  const Slope alpha{corners, [](const ImDrawVert& corner) { return channel_of(corner.col, IM_COL32_A_SHIFT) / 255; }};
  const std::array colour{channel_of(corners[0].col, IM_COL32_R_SHIFT), channel_of(corners[0].col, IM_COL32_G_SHIFT),
                          channel_of(corners[0].col, IM_COL32_B_SHIFT)};
  const bool textured = !u.flat() || !v.flat();

  const auto& [top, middle, bottom] = corners;
  const int last_row = first_pixel(bottom.pos.y, clip.y, clip.w);
  for (int row = first_pixel(top.pos.y, clip.y, clip.w); row < last_row; ++row) {
    const float y = static_cast<float>(row) + 0.5F;
    const float one = crossing(top.pos, bottom.pos, y);
    const float other = y < middle.pos.y ? crossing(top.pos, middle.pos, y) : crossing(middle.pos, bottom.pos, y);
    const int last_column = first_pixel(std::max(one, other), clip.x, clip.z);
    for (int column = first_pixel(std::min(one, other), clip.x, clip.z); column < last_column; ++column) {
      const float x = static_cast<float>(column) + 0.5F;
      const float coverage = textured ? coverage_at(atlas, u.at(x, y), v.at(x, y)) : 1;
      const float opacity = std::clamp(alpha.at(x, y) * coverage, 0.0F, 1.0F);
      std::uint8_t* pixel = &image.rgb[3 * static_cast<std::size_t>(row * image.width + column)];
      for (const float part : colour) {
        const auto beneath = static_cast<float>(*pixel);
        *pixel++ = static_cast<std::uint8_t>(std::lrint(beneath + (part - beneath) * opacity));
      }
    }
  }
}

}  // namespace

Image rasterise(const ImDrawData& frame) {
  Image image{static_cast<int>(frame.DisplaySize.x), static_cast<int>(frame.DisplaySize.y)};
  image.rgb.resize(3 * static_cast<std::size_t>(image.width) * static_cast<std::size_t>(image.height));
  for (const ImDrawList* list : frame.CmdLists) {
    for (const ImDrawCmd& command : list->CmdBuffer) {
      const ImVec4 clip{std::max(command.ClipRect.x, 0.0F), std::max(command.ClipRect.y, 0.0F),
                        std::min(command.ClipRect.z, frame.DisplaySize.x),
                        std::min(command.ClipRect.w, frame.DisplaySize.y)};
      const ImDrawVert* vertices = list->VtxBuffer.Data + command.VtxOffset;
      const std::span indices{list->IdxBuffer.Data + command.IdxOffset, command.ElemCount};
      for (std::size_t first = 0; first < indices.size(); first += 3) {
        draw_triangle(image, {vertices[indices[first]], vertices[indices[first + 1]], vertices[indices[first + 2]]},
                      clip, *command.TexRef._TexData);
      }
    }
  }
  return image;
}

void write_png(const Image& image, const std::filesystem::path& file) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.width),
                .height = static_cast<png_uint_32>(image.height),
                .format = PNG_FORMAT_RGB};
  const std::string failure = "cannot write " + quote(file.string()) + ": ";
  // Given the path, libpng would hide why a write had failed, and remove whatever was there, even a link or a device.
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::vector<char> bytes(size);
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.rgb.data(), 0, nullptr) == 0) {
    throw SystemError{failure + png.message};
  }
  std::optional<OutputFile> out;
  try {
    std::fwrite(bytes.data(), 1, size, out.emplace(file).stream());
    out->commit();
  } catch (const std::system_error& error) {
    if (!out) throw InvalidInput{failure + error.code().message()};
    throw SystemError{failure + error.code().message()};
  }
}

}  // namespace tidemark::viewer
