#pragma once

#include <string>
#include <vector>

#include "compute/flame.hpp"
#include "widgets/box.hpp"

namespace tidemark::viewer {

/// Draws a flame from the root down. Clicking a node gives it the whole width.
class FlameGraph {
 public:
  void draw(const Box& box, const Flame& flame);

 private:
  std::vector<std::string> focus_;  ///< by name, so that it outlasts the flame
};

}  // namespace tidemark::viewer
