#pragma once

#include <algorithm>
#include <cstddef>

namespace tidemark {

/// The difference, or 0 if it would be negative, as std::sub_sat of C++26 gives it.
constexpr std::size_t sub_sat(std::size_t from, std::size_t amount) { return from - std::min(from, amount); }

constexpr std::size_t positive_part(std::ptrdiff_t value) {
  return static_cast<std::size_t>(std::max<std::ptrdiff_t>(value, 0));
}

}  // namespace tidemark
