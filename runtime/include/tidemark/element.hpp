#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tidemark/api.hpp"

namespace tidemark {

/// IEEE 754 binary16, laid out as CUDA's __half. Narrowing rounds to nearest, ties to even.
struct TIDEMARK_API Half {
  std::uint16_t bits;

  static Half from(double value) noexcept;
  float to_float() const noexcept;
  bool operator==(const Half&) const = default;  ///< compares the bits
};

/// The upper half of a float, laid out as CUDA's __nv_bfloat16. Narrowing rounds to nearest, ties to even.
struct TIDEMARK_API BFloat16 {
  std::uint16_t bits;

  static BFloat16 from(double value) noexcept;
  float to_float() const noexcept;
  bool operator==(const BFloat16&) const = default;  ///< compares the bits
};

/// Records store these numbers, so a new type comes last.
enum class ElementType : std::uint8_t { f64, f32, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64, boolean, utf8 };

/// The C++ type of each ElementType, in the same order.
using ElementTypes = std::tuple<double, float, Half, BFloat16, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                                std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, bool, char8_t>;

namespace detail {
template <class T, class... Listed>
constexpr std::size_t position_in(std::type_identity<std::tuple<Listed...>> /*list*/) {
  std::size_t position = 0;
  std::ignore = ((std::is_same_v<T, Listed> || (++position, false)) || ...);
  return position;
}
template <class T>
inline constexpr std::size_t element_position = position_in<T>(std::type_identity<ElementTypes>{});
}  // namespace detail

template <class T>
concept Element = detail::element_position<T> < std::tuple_size_v<ElementTypes>;

template <Element T>
inline constexpr auto element_type_of = static_cast<ElementType>(detail::element_position<T>);

/// In bytes. Throws InvalidInput for a value that is no enumerator.
TIDEMARK_API std::size_t element_size(ElementType type);
/// The enumerator's name, except that boolean is "bool".
TIDEMARK_API std::string_view to_string(ElementType type);

}  // namespace tidemark
