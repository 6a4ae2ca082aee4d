#pragma once

#include <array>

#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

struct Formula;

/// What element-wise ops and reductions take, at most.
inline constexpr std::array number_types{ElementType::f64,  ElementType::f32, ElementType::f16,
                                         ElementType::bf16, ElementType::i32, ElementType::i64};

class Elementwise : public Family {
 public:
  /// The views have one type and equal extents. An input whose data is null is the formula's number everywhere, and has
  /// strides of 0. An input is either apart from `to`, or the very same elements.
  virtual void apply(const Formula& formula, const View& a, const View& b, const View& to) = 0;
};

}  // namespace tidemark::ops
