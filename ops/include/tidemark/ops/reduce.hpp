#pragma once

#include <initializer_list>
#include <optional>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// One value for each TAD (see tad.hpp) of a tensor. All take f64, f32, f16 and bf16, and accumulate in f32 or better.
// Unless it says otherwise, the result has the tensor's type. It is packed, with its axes in the order that they have
// in the tensor's memory. The same values in the same layout and alignment give the same bits on every run. No
// operand is ever copied.
namespace tidemark::ops {

/// What to reduce along: `1`, `{0, -1}`, `Axes::all()`, or any of them in `keep`. With `{}`, each element is a TAD.
struct Axes {
  Axes(Index axis) : listed{Dims{axis}} {}
  Axes(std::initializer_list<Index> axes) : listed{Dims{axes}} {}
  Axes(const Dims& axes) : listed{axes} {}
  static Axes all() {
    Axes axes{Dims{}};
    axes.listed.reset();
    return axes;
  }

  std::optional<Dims> listed;  ///< nothing for all
  bool kept = false;
};

/// The axes stay in the result, with extent 1, so that it broadcasts against the tensor.
inline Axes keep(Axes axes) {
  axes.kept = true;
  return axes;
}

/// Of no elements, 0. It also takes i32 and i64, for which it gives an i64 that wraps on overflow.
TIDEMARK_API Tensor sum(const Tensor& x, const Axes& axes, On stream);
/// Of no elements, NaN.
TIDEMARK_API Tensor mean(const Tensor& x, const Axes& axes, On stream);

/// These four also take i32 and i64, and refuse TADs with no elements. A NaN counts as both least and greatest.
TIDEMARK_API Tensor min(const Tensor& x, const Axes& axes, On stream);
TIDEMARK_API Tensor max(const Tensor& x, const Axes& axes, On stream);
/// An i64: the position of the first such element, counted in C order within the TAD.
TIDEMARK_API Tensor argmin(const Tensor& x, const Axes& axes, On stream);
TIDEMARK_API Tensor argmax(const Tensor& x, const Axes& axes, On stream);

/// The norms of a TAD as a vector. Of no elements, 0. norm_l2 overflows or underflows only if its result does.
TIDEMARK_API Tensor norm_l1(const Tensor& x, const Axes& axes, On stream);
TIDEMARK_API Tensor norm_l2(const Tensor& x, const Axes& axes, On stream);
TIDEMARK_API Tensor norm_inf(const Tensor& x, const Axes& axes, On stream);

inline Tensor sum(const Tensor& x, On stream) { return sum(x, Axes::all(), stream); }
inline Tensor mean(const Tensor& x, On stream) { return mean(x, Axes::all(), stream); }
inline Tensor min(const Tensor& x, On stream) { return min(x, Axes::all(), stream); }
inline Tensor max(const Tensor& x, On stream) { return max(x, Axes::all(), stream); }
inline Tensor argmin(const Tensor& x, On stream) { return argmin(x, Axes::all(), stream); }
inline Tensor argmax(const Tensor& x, On stream) { return argmax(x, Axes::all(), stream); }
inline Tensor norm_l1(const Tensor& x, On stream) { return norm_l1(x, Axes::all(), stream); }
inline Tensor norm_l2(const Tensor& x, On stream) { return norm_l2(x, Axes::all(), stream); }
inline Tensor norm_inf(const Tensor& x, On stream) { return norm_inf(x, Axes::all(), stream); }

}  // namespace tidemark::ops
