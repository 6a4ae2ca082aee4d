#pragma once

#include <bitset>

#include "tidemark/buffer.hpp"
#include "tidemark/ops/layout.hpp"

#include "core/op.hpp"

namespace tidemark::ops {

/// A layout's axes in two parts, each in its old order.
struct TadSplit {
  std::bitset<max_rank> along;
  Layout tad;
  Layout rest;
};

/// Refuses, in the op's name, an axis that is repeated or does not exist.
TadSplit split_along(const Op& op, const Layout& layout, const Dims& axes);

/// The offset of each element of `layout`, in C order, from the TAD cache.
Buffer<Index> cached_offsets(Op& op, const Layout& layout);

}  // namespace tidemark::ops
