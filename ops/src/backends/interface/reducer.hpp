#pragma once

#include "backends/interface/fold.hpp"
#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// A tensor's TADs, in the order of the results.
///
/// An offset for each TAD could take more memory, and more time to read, than the tensor. So the table only says where
/// each run of evenly spaced TADs starts, and if that would still be long, it is repeated at each element of `repeats`.
struct TadRuns {
  View first;
  Index run_length;
  Index run_stride;
  const Index* starts;  ///< on the device, from the TAD cache. The first is 0
  Index start_count;
  Index start_divisor;  ///< of them all, which tells how they are aligned
  Layout repeats;
};

class Reducer : public Family {
 public:
  /// Writes a result for each TAD, one after another, to memory that is aligned as a new buffer is.
  /// If `values` is not null, a fold that finds positions writes them as i32, and what it found there to `values`.
  virtual void reduce(Fold fold, const TadRuns& tads, void* results, void* values) = 0;
};

}  // namespace tidemark::ops
