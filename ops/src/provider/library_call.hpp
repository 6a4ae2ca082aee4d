#pragma once

#include <array>
#include <cstddef>

#include "tidemark/call.hpp"

namespace tidemark::ops {

/// A string literal as a template argument.
template <std::size_t size>
struct Literal {
  constexpr Literal(const char (&literal)[size]) : text{std::to_array(literal)} {}  // NOLINT(modernize-avoid-c-arrays)
  std::array<char, size> text;
};

/// The timed name of a library's function or of a kernel, made as the module loads.
template <Literal name>
inline const Call library_call{name.text.data(), CallKind::library};

}  // namespace tidemark::ops
