#pragma once

#include <optional>

#include "backends/interface/reducer.hpp"
#include "core/op.hpp"
#include "frontends/reduce/tad.hpp"

// What every op that reduces shares.
namespace tidemark::ops {

Dims every_axis(const Tensor& x);
/// The results' layout, with an axis of extent 1 for each that was reduced.
Layout with_unit_axes(const Layout& results, const TadSplit& split);

/// The reduction of each TAD of an operand. Make it before the op opens, as it may have to upload a table of offsets.
class Folding {
 public:
  /// `results` is packed, and has the extents of `split.rest`. In the order of x's memory it is fastest, as
  /// neighbouring results then come from neighbouring TADs.
  Folding(Op& op, Fold fold, const Tensor& x, const TadSplit& split, const Layout& results);

  /// As Reducer::reduce, but it does nothing if x is empty.
  void run(void* results, void* values = nullptr) const;

 private:
  Op& op_;
  Fold fold_;
  std::optional<Access<const Index>> starts_;
  TadRuns runs_{};
};

}  // namespace tidemark::ops
