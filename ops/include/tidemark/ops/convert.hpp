#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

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

/// Sets every element.
TIDEMARK_API void fill(const Tensor& tensor, double value, On stream);

namespace detail {
TIDEMARK_API void fill_integer(const Tensor& tensor, std::int64_t value, On stream);
TIDEMARK_API void fill_integer(const Tensor& tensor, std::uint64_t value, On stream);
}  // namespace detail

/// The same, and exact even where a double would round the integer. It is held within an integer tensor's range.
template <std::integral Integer>
void fill(const Tensor& tensor, Integer value, On stream) {
  using Widest = std::conditional_t<std::is_signed_v<Integer>, std::int64_t, std::uint64_t>;
  detail::fill_integer(tensor, Widest{value}, stream);
}

/// A packed copy, with its axes in the same order in memory.
TIDEMARK_API Tensor clone(const Tensor& tensor, On stream);

// These three return a view of `tensor` where one will do, and otherwise a copy, which is counted.

TIDEMARK_API Tensor dense(const Tensor& tensor, Order order, On stream);
inline Tensor dense(const Tensor& tensor, On stream) { return dense(tensor, Order::c, stream); }
/// The elements keep their C order. One extent may be −1, for whatever makes the size right.
TIDEMARK_API Tensor reshape(const Tensor& tensor, Dims extents, On stream);
TIDEMARK_API Tensor cast(const Tensor& tensor, ElementType type, On stream);

}  // namespace tidemark::ops
