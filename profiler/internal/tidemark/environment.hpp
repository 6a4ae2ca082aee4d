#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"

namespace tidemark {

/// The variable's value, or nothing if it is unset or empty.
TIDEMARK_API std::optional<std::string> environment_text(const char* variable);

/// Reads on/off, true/false, yes/no or 1/0, in any letter case. Throws InvalidInput for anything else.
TIDEMARK_API bool parse_switch(std::string_view text);

/// Reads a variable with `parse`, and puts the variable's name in front of any InvalidInput that it throws.
template <class Parse>
std::optional<std::invoke_result_t<Parse, std::string_view>> from_environment(const char* variable, Parse parse) {
  const std::optional<std::string> text = environment_text(variable);
  if (!text) return std::nullopt;
  try {
    return parse(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput{std::string{variable} + ": " + error.what()};
  }
}

}  // namespace tidemark
