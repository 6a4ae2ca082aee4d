#pragma once

#include <cstdint>
#include <type_traits>

#include "tidemark/element.hpp"

// The element types that arithmetic takes, as the host works with them.
namespace tidemark::ops {

/// Half and BFloat16 are worked as float.
template <class T>
auto worked(T value) {
  if constexpr (std::is_class_v<T>) {
    return value.to_float();
  } else {
    return value;
  }
}

template <class T>
using Worked = decltype(worked(T{}));

template <class T, class From>
T stored(From value) {
  if constexpr (std::is_class_v<T>) {
    return T::from(value);
  } else {
    return static_cast<T>(value);
  }
}

/// Calls `visit` with a value of the C++ type that stands for one of number_types.
template <class Visit>
void with_number_type(ElementType type, Visit visit) {
  const auto among = [&](auto... each) { ((element_type_of<decltype(each)> == type ? visit(each) : void()), ...); };
  among(double{}, float{}, Half{}, BFloat16{}, std::int32_t{}, std::int64_t{});
}

}  // namespace tidemark::ops
