#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace tidemark::soak {

/// Fails the soak unless `holds`.
template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> otherwise, Arguments&&... arguments) {
  if (!holds) throw std::runtime_error{fmt::format(otherwise, std::forward<Arguments>(arguments)...)};
}

}  // namespace tidemark::soak
