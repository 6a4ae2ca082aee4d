#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tidemark/units.hpp"

namespace tidemark {

/// At most the first `max_bytes`, without splitting a UTF-8 character.
std::string_view cut(std::string_view text, std::size_t max_bytes) noexcept;

/// Changes ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);

/// Without spaces at either end.
std::string_view trim(std::string_view text) noexcept;

}  // namespace tidemark
