#pragma once

#include <cstddef>

#include <tidemark/runtime.hpp>

namespace demo {

struct Fit {
  std::size_t points = 0;
  double worst_error = 0;  ///< of any coefficient
};

/// Finds a known polynomial again from noisy points, by least squares.
Fit fit_polynomial(tidemark::Runtime& runtime);

}  // namespace demo
