#pragma once

#include <atomic>

#include "tidemark/api.hpp"
#include "tidemark/ops/dims.hpp"

namespace tidemark::ops::dnn {

/// What a provider is given reaches fewer elements than this: 2^31, as cuDNN counts them in an `int`.
/// Tests lower it, to have a batch split without gigabytes.
TIDEMARK_API extern std::atomic<Index> element_limit;

}  // namespace tidemark::ops::dnn
