#pragma once

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// The same values in another layout or type. These take every element type.
//
// Floating-point results round to nearest. From floating point to an integer, a value is cut towards zero and held
// within the range, and NaN gives 0. Between integers it wraps. Anything but zero is true.
namespace tidemark::ops {

/// `from` is broadcast to `to`'s extents, and converted to its type.
TIDEMARK_API void copy(const Tensor& from, const Tensor& to, On stream);

/// Sets every element. For an integer beyond 2^53, which a double would round, `copy` a `constant`.
TIDEMARK_API void fill(const Tensor& tensor, double value, On stream);

/// A packed copy, with its axes in the same order in memory.
TIDEMARK_API Tensor clone(const Tensor& tensor, On stream);

// These three return a view of `tensor` where one will do, and otherwise a copy, which is counted.

TIDEMARK_API Tensor dense(const Tensor& tensor, Order order, On stream);
inline Tensor dense(const Tensor& tensor, On stream) { return dense(tensor, Order::c, stream); }
/// The elements keep their C order. One extent may be −1, for whatever makes the size right.
TIDEMARK_API Tensor reshape(const Tensor& tensor, Dims extents, On stream);
TIDEMARK_API Tensor cast(const Tensor& tensor, ElementType type, On stream);

}  // namespace tidemark::ops
