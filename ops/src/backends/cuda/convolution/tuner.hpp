#pragma once

#include "backends/cuda/convolution/algorithms.hpp"

namespace tidemark::ops::convolution {

/// Times the algorithms on the call's own operands, and gives the fastest that lets a NaN through. It takes scratch
/// memory for as long as that lasts. The op must not be captured.
///
/// It waits for the stream. If earlier work holds that up for long, it gives null, as the work may be waiting for this
/// very thread. It gives null, too, if there is no room, or if the libraries refuse to run any of them.
const Algorithm* fastest(const Algorithms& algorithms, const Problem& problem, Operands operands, Queue& queue);

}  // namespace tidemark::ops::convolution
