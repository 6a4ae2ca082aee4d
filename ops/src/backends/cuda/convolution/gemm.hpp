#pragma once

#include "backends/cuda/convolution/algorithms.hpp"

namespace tidemark::ops::convolution {

/// For operands whose x already is the matrix of patches, with a pixel of y for each. The patches' elements count as
/// x's channels, and are last if y's are.
Algorithms product_algorithms(const Problem& problem, dnn::Channels patches, const Libraries& libraries,
                              std::size_t breadth);

}  // namespace tidemark::ops::convolution
