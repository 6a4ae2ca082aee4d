#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/category.hpp"

namespace tidemark::viewer {

inline constexpr std::size_t series_role_count = 8;
inline constexpr std::size_t age_role_count = 6;

/// What a colour stands for. The theme maps each role to a colour, once for all screens.
enum class ColourRole : std::uint8_t {
  requested,
  padding,
  pending,
  cached,
  reserved,  ///< those four together
  unattributed,
  others,  ///< other processes' memory, or the labels and streams that have no colour of their own
  free,
  // In the order of MemoryCurve::off_device.
  overflowed,
  asleep,
  offloaded,
  first_series,
  first_age = first_series + series_role_count,  ///< the youngest
};

inline constexpr std::size_t role_count = static_cast<std::size_t>(ColourRole::first_age) + age_role_count;

constexpr ColourRole series_role(std::size_t rank) {
  return rank < series_role_count ? static_cast<ColourRole>(static_cast<std::size_t>(ColourRole::first_series) + rank)
                                  : ColourRole::others;
}

constexpr ColourRole age_role(std::size_t step) {
  return static_cast<ColourRole>(static_cast<std::size_t>(ColourRole::first_age) + step);
}

/// A category has the same colour in every recording.
constexpr ColourRole category_role(std::string_view name) {
  const auto number = static_cast<std::size_t>(std::ranges::find(category_names, name) - category_names.begin());
  return number == 0 || number == category_names.size() ? ColourRole::others : series_role(number - 1);
}

/// Assigns a series colour to each of the first few names.
struct ColourKey {
  std::vector<std::string> names;

  ColourRole of(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? ColourRole::others : series_role(static_cast<std::size_t>(found - names.begin()));
  }
  bool operator==(const ColourKey&) const = default;
};

/// A share of some memory, as a legend or a bar shows it.
struct Portion {
  std::string name;
  ColourRole role{};
  std::uint64_t bytes = 0;
};

}  // namespace tidemark::viewer
