#pragma once

#include <filesystem>
#include <functional>

#include "app/application.hpp"
#include "app/offscreen.hpp"

namespace tidemark::viewer {

/// Shows the application in a window until the user closes it, and sleeps while nothing changes. The geometry's scale
/// multiplies the display's own. Throws SystemError, saying what else to try, where there is no display or no OpenGL.
void run_window(const std::filesystem::path& prefix, Geometry geometry, const std::function<void(Application&)>& start);

}  // namespace tidemark::viewer
