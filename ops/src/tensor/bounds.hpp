#pragma once

#include "tidemark/ops/layout.hpp"

namespace tidemark::ops {

/// No size, offset or reach of an axis is larger, so that sums of them and their bytes cannot overflow.
inline constexpr Index max_index = Index{1} << 52;

// Each throws InvalidInput for what is negative, does not match or is beyond max_index.
void require_valid_extents(const Dims& extents);
void require_valid(const Layout& layout);

}  // namespace tidemark::ops
