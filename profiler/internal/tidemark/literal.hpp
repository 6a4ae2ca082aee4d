#pragma once

#include <array>
#include <cstddef>

namespace tidemark {

/// A string literal as a template argument.
template <std::size_t size>
struct Literal {
  constexpr Literal(const char (&literal)[size]) : text{std::to_array(literal)} {}  // NOLINT(modernize-avoid-c-arrays)
  std::array<char, size> text;
};

}  // namespace tidemark
