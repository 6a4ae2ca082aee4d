#include "tidemark/environment.hpp"

#include <cstdlib>

#include "tidemark/units.hpp"

#include "base/text.hpp"

namespace tidemark {

std::optional<std::string> environment_text(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): only setenv makes it unsafe
  if (text == nullptr || *text == '\0') return std::nullopt;
  return text;
}

bool parse_switch(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "on" || word == "true" || word == "yes" || word == "1") return true;
  if (word == "off" || word == "false" || word == "no" || word == "0") return false;
  throw InvalidInput{quote(text) + " is neither on nor off"};
}

}  // namespace tidemark
