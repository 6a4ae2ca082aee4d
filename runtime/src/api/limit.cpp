#include <charconv>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/options.hpp"
#include "tidemark/units.hpp"

namespace tidemark {

Limit Limit::share(double fraction) {
  if (fraction > 0 && fraction <= 1) {
    Limit limit{0};
    limit.share_ = fraction;
    return limit;
  }
  throw InvalidInput{fmt::format("a share must be above 0 and at most 1, not {}", fraction)};
}

Limit Limit::parse(std::string_view text) {
  if (!text.ends_with('%')) return parse_size(text);
  const std::string_view number = text.substr(0, text.size() - 1);
  const char* end = number.data() + number.size();
  double percent = 0;
  const bool parsed = std::from_chars(number.data(), number.data() + number.size(), percent).ptr == end;
  if (parsed && percent > 0 && percent <= 100) return share(percent / 100);
  throw InvalidInput{fmt::format("{} is not a percentage above 0% and up to 100%", quote(text))};
}

std::size_t Limit::of(std::size_t whole) const noexcept {
  return share_ == 0 ? bytes_ : static_cast<std::size_t>(share_ * static_cast<double>(whole));
}

}  // namespace tidemark
