#pragma once

#include <memory>

#include "compute/scene.hpp"
#include "widgets/box.hpp"

namespace tidemark::viewer {

/// How one screen draws. It keeps the user's choices on it, and the results that it last asked for.
class Screen {
 public:
  Screen() = default;
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  virtual ~Screen() = default;

  /// The scene is ready. It takes time in proportion to the pixels and the rows that can be seen.
  virtual void draw(Scene& scene, Box box) = 0;
};

std::unique_ptr<Screen> make_overview_screen();
std::unique_ptr<Screen> make_timeline_screen();
std::unique_ptr<Screen> make_map_screen();
std::unique_ptr<Screen> make_allocations_screen();
std::unique_ptr<Screen> make_caches_screen();
std::unique_ptr<Screen> make_locality_screen();
std::unique_ptr<Screen> make_calls_screen();
std::unique_ptr<Screen> make_leaks_screen();

}  // namespace tidemark::viewer
