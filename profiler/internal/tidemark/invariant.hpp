#pragma once

#include <source_location>

#include "tidemark/api.hpp"

namespace tidemark {

[[noreturn]] TIDEMARK_API void broken_invariant(const char* what, std::source_location where) noexcept;

/// Aborts unless `holds`. For Tidemark's own bugs, never for a caller's mistakes.
inline void invariant(bool holds, const char* what,
                      std::source_location where = std::source_location::current()) noexcept {
  if (!holds) [[unlikely]] {
    broken_invariant(what, where);
  }
}

}  // namespace tidemark
