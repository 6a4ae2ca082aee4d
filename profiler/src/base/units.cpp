#include "tidemark/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "base/text.hpp"

namespace tidemark {
namespace {

struct Unit {
  std::string_view name;
  std::size_t bytes;
};

constexpr auto units = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"kib", 1_KiB},
    {"mib", 1_MiB},
    {"gib", 1_GiB},
    {"tib", 1024_GiB},
    {"kb", 1'000},
    {"mb", 1'000'000},
    {"gb", 1'000'000'000},
    {"tb", 1'000'000'000'000},
});

/// Removes the digits at the front of `text` and returns them.
std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

/// 0.`digits` of `unit`, rounded down. In floating point, 12.4 GB would not be exact.
std::size_t fraction_of(std::size_t unit, std::string_view digits) {
  std::size_t bytes = 0;
  for (const char digit : digits | std::views::reverse) {
    bytes = (bytes + static_cast<std::size_t>(digit - '0') * unit) / 10;
  }
  return bytes;
}

std::string three_digits(double value, std::string_view unit) {
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::size_t parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const std::string_view whole = take_digits(rest);
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = take_digits(rest);
  }
  const auto* const unit = std::ranges::find(units, lower_case(trim(rest)), &Unit::name);
  if (whole.empty() || unit == units.end() || (unit->bytes == 1 && !fraction.empty())) {
    throw InvalidInput{quote(text) + " is not a size: write whole bytes, or a unit as in 512MiB or 12.4GB"};
  }

  std::size_t bytes = 0;
  if (std::from_chars(whole.begin(), whole.end(), bytes).ec != std::errc{} ||
      __builtin_mul_overflow(bytes, unit->bytes, &bytes) ||
      __builtin_add_overflow(bytes, fraction_of(unit->bytes, fraction), &bytes)) {
    throw InvalidInput{quote(text) + " is too large a size"};
  }
  return bytes;
}

std::string format_size(std::size_t bytes) {
  if (bytes < 1_KiB) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (value < 1023.5) return three_digits(value, unit);
    value /= 1024;
  }
  return three_digits(value, "EiB");
}

std::string format_duration(std::chrono::duration<double> duration) {
  const double seconds = duration.count();
  if (seconds < 999.5e-9) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 999.5e-6) return three_digits(seconds * 1e6, "µs");
  if (seconds < 999.5e-3) return three_digits(seconds * 1e3, "ms");
  return three_digits(seconds, "s");
}

std::string format_count(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string quote(std::string_view text) {
  const std::string_view shown = cut(text, 200);
  return fmt::format("{:?}{}", shown, shown.size() < text.size() ? "..." : "");
}

}  // namespace tidemark
