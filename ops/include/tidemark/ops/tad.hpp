#pragma once

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/constant_cache.hpp"
#include "tidemark/ops/tensor.hpp"
#include "tidemark/runtime_ref.hpp"
#include "tidemark/stream.hpp"

// A TAD, or tensor along dimensions, is the part of a tensor that spans some of its axes while the other indices stay
// fixed: the rows of a matrix are its TADs along axis 1. Every call here is thread-safe.
namespace tidemark::ops {

/// All the TADs along some axes. The nth is `tensor.with_layout(layout, offsets[n])`.
struct Tads {
  /// What they share. Its axes keep the order that they have in the tensor.
  Layout layout;
  /// From the tensor's element (0, 0, …), with the last of the other axes moving fastest. It is a constant that any of
  /// the runtime's streams may read, and it stays valid when the cache forgets it.
  Buffer<Index> offsets;
};

/// The axes may come in any order, and may be negative. The offsets are worked out and uploaded once for each runtime,
/// and then found in a cache of 64 MiB, which forgets the least recently used.
///
/// Throws InvalidInput for an axis that is repeated or does not exist, and OutOfMemory if the offsets do not fit.
TIDEMARK_API Tads tads(const Layout& layout, const Dims& axes, const Stream& stream);
inline Tads tads(const Tensor& tensor, const Dims& axes, const Stream& stream) {
  return tads(tensor.layout(), axes, stream);
}

/// The cache's figures, which count the lookups of reductions too.
TIDEMARK_API ConstantStats tad_stats(const RuntimeRef& runtime);
/// Empties the cache without waiting. An entry's memory returns when the work that uses it has finished.
TIDEMARK_API void purge_tads(const RuntimeRef& runtime);

}  // namespace tidemark::ops
