#pragma once

#include <string>
#include <vector>

#include "compute/types.hpp"

namespace tidemark::viewer {

struct Tick {
  double value = 0;
  std::string label;
};

/// About `most` round times within the interval, in seconds.
std::vector<Tick> time_ticks(Interval interval, double most);
/// About `most` sizes from 0 to `top`, a power of two apart, so that they are round in KiB, MiB or GiB.
std::vector<Tick> size_ticks(double top, double most);
/// About `most` round whole numbers from 0 to `top`.
std::vector<Tick> count_ticks(double top, double most);

}  // namespace tidemark::viewer
