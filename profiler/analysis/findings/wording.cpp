#include "tidemark/recording/wording.hpp"

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::recording {

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return fmt::format("{} {}{}", format_count(count), many.empty() ? one : many, many.empty() ? "s" : "");
}

}  // namespace tidemark::recording
