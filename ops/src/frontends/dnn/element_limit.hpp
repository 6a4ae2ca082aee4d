#pragma once

#include <atomic>

#include "tidemark/api.hpp"
#include "tidemark/ops/dims.hpp"

namespace tidemark::ops::detail {

/// What a provider is given reaches fewer elements than this. cuDNN counts them in an `int`, and although it accepts
/// 2^31 − 1, a launch then fails as it rounds that up to whole blocks. So this stays a little below.
/// Tests lower it, to have a batch split without gigabytes.
TIDEMARK_API extern std::atomic<Index> element_limit;

}  // namespace tidemark::ops::detail
