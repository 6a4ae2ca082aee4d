#include "tidemark/recording/wording.hpp"

#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::recording {

std::string counted(std::uint64_t count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return fmt::format("{} {}{}", format_count(count), many.empty() ? one : many, many.empty() ? "s" : "");
}

std::string describe(const OffDevice& bytes) {
  std::string text;
  for (const auto& [size, state] :
       {std::pair{bytes.overflowed, " overflowed"}, {bytes.offloaded, " offloaded"}, {bytes.asleep, " asleep"}}) {
    if (size > 0) text += (text.empty() ? "" : ", ") + format_size(size) + state;
  }
  return text;
}

}  // namespace tidemark::recording
