#pragma once

#include "tidemark/ops/tensor.hpp"

namespace tidemark::ops {

/// False only if no element is in both. It sees through interleaved vectors and blocks of one matrix.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether each index reaches the same element in both.
bool same_elements(const Tensor& a, const Tensor& b);

}  // namespace tidemark::ops
