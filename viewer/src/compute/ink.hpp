#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tidemark::viewer {

inline constexpr std::size_t series_inks = 8;
inline constexpr std::size_t age_inks = 6;

/// What a colour means. The theme says which colour that is, once for all screens.
enum class Ink : std::uint8_t {
  requested,
  padding,
  pending,
  cached,
  reserved,  ///< those four together
  unattributed,
  others,  ///< other processes' memory, or the labels and streams that have no ink of their own
  free,
  first_series,
  first_age = first_series + series_inks,  ///< the youngest
};

inline constexpr std::size_t ink_count = static_cast<std::size_t>(Ink::first_age) + age_inks;

constexpr Ink series_ink(std::size_t rank) {
  return rank < series_inks ? static_cast<Ink>(static_cast<std::size_t>(Ink::first_series) + rank) : Ink::others;
}

constexpr Ink age_ink(std::size_t step) { return static_cast<Ink>(static_cast<std::size_t>(Ink::first_age) + step); }

/// Gives each of the first few names an ink of its own.
struct Inks {
  std::vector<std::string> names;

  Ink of(std::string_view name) const {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? Ink::others : series_ink(static_cast<std::size_t>(found - names.begin()));
  }
  bool operator==(const Inks&) const = default;
};

/// A share of some memory, as a legend or a bar shows it.
struct Portion {
  std::string name;
  Ink ink{};
  std::uint64_t bytes = 0;
};

}  // namespace tidemark::viewer
