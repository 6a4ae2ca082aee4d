#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/figures.hpp"
#include "tidemark/recording/owners.hpp"
#include "tidemark/recording/wording.hpp"
#include "tidemark/units.hpp"

#include "compute/types.hpp"

namespace tidemark::viewer {

using recording::counted;

inline constexpr std::string_view unavailable = "unavailable";

/// A site as people read it.
struct SiteText {
  std::string label;  ///< "(no label)" for none
  std::string place;  ///< "train.cpp:42"
  std::string path;   ///< the same with its folders
  std::string function;
  std::string scopes;
  bool has_line = false;
  std::string source;  ///< the text of the line, if the recording has it

  bool operator==(const SiteText&) const = default;
};

SiteText site_text(const recording::Site& site);
/// "demo::train" of "void demo::train(int)". What does not look like a signature stays whole.
std::string_view function_name(std::string_view signature);
std::string label_text(std::string_view label);

/// A moment, with the digits needed to tell apart two that are `resolution` seconds apart: "1.25 s", "12:03.5".
std::string format_time(Time time, double resolution);
/// The same to about four figures.
std::string format_time(Time time);
std::string format_seconds(double duration);
/// A size from a curve or a metric, which need not be whole or even a number.
std::string format_bytes(double bytes);
std::string format_known_size(std::optional<std::uint64_t> bytes);
/// "+4.00 KiB", "−12 B".
std::string format_size_change(std::int64_t bytes);
std::string format_count_change(std::int64_t count);
/// "12.5%". Only exactly none and all read "0%" and "100%".
std::string format_share(double share);
std::string format_address(std::uint64_t address);
/// Each word without what comes before its last slash.
std::string without_folders(std::string_view command);

/// 0 of nothing.
inline double share_of(double part, double whole) { return whole > 0 ? part / whole : 0; }
inline double share_of(std::uint64_t part, std::uint64_t whole) {
  return share_of(static_cast<double>(part), static_cast<double>(whole));
}

}  // namespace tidemark::viewer
