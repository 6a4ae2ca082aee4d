#pragma once

#include <cstdint>
#include <limits>
#include <optional>

// A recording need not be trusted, so its numbers are held in range before they are converted or added.
namespace tidemark::recording {

/// The difference of two figures up to this fits a signed integer.
inline constexpr std::uint64_t largest_figure = std::numeric_limits<std::int64_t>::max();

/// Stops at largest_figure.
constexpr void add_to(std::uint64_t& sum, std::uint64_t more) noexcept {
  sum = sum >= largest_figure || more >= largest_figure - sum ? largest_figure : sum + more;
}

/// Nothing for a reading that no count, size or duration can have: NaN, negative or beyond largest_figure.
constexpr std::optional<double> plausible(std::optional<double> reading) noexcept {
  return reading && *reading >= 0 && *reading < static_cast<double>(largest_figure) ? reading : std::nullopt;
}

}  // namespace tidemark::recording
