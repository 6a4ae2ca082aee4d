#pragma once

#include "tidemark/ops/tensor.hpp"

namespace tidemark::ops {

/// Returns false only if the tensors share no element. It recognises interleaved vectors, and separate blocks of one
/// matrix, as disjoint.
bool may_overlap(const Tensor& a, const Tensor& b);

/// Whether each index reaches the same element in both.
bool same_elements(const Tensor& a, const Tensor& b);

}  // namespace tidemark::ops
