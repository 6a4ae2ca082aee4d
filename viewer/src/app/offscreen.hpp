#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "app/application.hpp"
#include "app/image.hpp"
#include "widgets/canvas.hpp"

namespace tidemark::viewer {

struct Geometry {
  static constexpr float least_scale = 0.5F;
  static constexpr float most_scale = 4;

  int width = 1440;  ///< in points
  int height = 900;
  float scale = 1;
};

/// The application with no window. Its clock stands still unless it is told to move.
class Offscreen {
 public:
  /// `prefix` is the Canvas's.
  Offscreen(const std::filesystem::path& prefix, Geometry geometry);

  Application& application() { return application_; }

  /// One frame, this many seconds after the last.
  void frame(double elapsed = 0);
  /// Draws frames until the worker has nothing more to add. Rethrows a job's exception, as the picture would be
  /// incomplete.
  void settle();
  /// Types each character and settles. A newline is Enter.
  void type(std::string_view keys);
  void press(ImGuiKey key);

  // Of the last frame.
  const std::string& text() const { return canvas_.frame_text(); }
  static Image image() { return rasterise(*ImGui::GetDrawData()); }

 private:
  Canvas canvas_;
  Worker worker_;
  Application application_{worker_};
  double now_ = 0;
};

}  // namespace tidemark::viewer
