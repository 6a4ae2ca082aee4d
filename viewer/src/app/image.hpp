#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

struct ImDrawData;

namespace tidemark::viewer {

struct Image {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> rgb;  ///< row by row from the top
};

/// Draws a frame on the CPU. A frame is only textured triangles, so a picture needs no display, driver or OpenGL.
Image rasterise(const ImDrawData& frame);

/// Throws InvalidInput if the file cannot be made, and SystemError if it cannot be finished. An earlier one then stays.
void write_png(const Image& image, const std::filesystem::path& file);

}  // namespace tidemark::viewer
