#include "compute/format.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace tidemark::viewer {
namespace {

std::string_view sign_of(std::int64_t change) {
  if (change == 0) return "";
  return change > 0 ? "+" : "−";
}

std::uint64_t magnitude_of(std::int64_t change) {
  const auto bits = static_cast<std::uint64_t>(change);
  return change < 0 ? 0 - bits : bits;
}

/// The decimals that show a step of this size. The margin keeps 0.1 from asking for two.
int decimals_for(double step) {
  return static_cast<int>(std::clamp(std::ceil(-std::log10(std::max(step, 1e-9)) - 1e-6), 0.0, 9.0));
}

}  // namespace

SiteText site_text(const recording::Site& site) {
  // What comes from Python or is seen at the driver has no line, so its scopes or its label say where it is.
  const std::string& around = site.scopes.empty() ? site.label : site.scopes;
  const std::string place =
      printable(site.file.empty() && !around.empty() ? "in " + around : recording::short_place(site));
  return {
      .label = label_text(site.label),
      .place = place,
      .path = site.file.empty() ? place : fmt::format("{}:{}", printable(site.file), site.line),
      .function = printable(function_name(site.function)),
      .scopes = printable(site.scopes),
      .has_line = !site.file.empty(),
      .source = printable(site.source),
  };
}

std::string_view function_name(std::string_view signature) {
  std::size_t start = 0;
  int depth = 0;  // in a template's arguments
  for (std::size_t index = 0; index < signature.size(); ++index) {
    const char character = signature[index];
    if (character == '<') ++depth;
    if (character == '>') --depth;
    if (depth != 0) continue;
    if (character == ' ') start = index + 1;
    if (character != '(') continue;
    const std::string_view name = signature.substr(start, index - start);
    constexpr std::string_view anonymous = "{anonymous}::";
    const std::size_t hidden = name.rfind(anonymous);
    if (hidden != std::string_view::npos) return name.substr(hidden + anonymous.size());
    return name.empty() ? signature : name;
  }
  return signature;
}

std::string label_text(std::string_view label) { return printable(label.empty() ? recording::no_label : label); }

std::string format_time(Time time, double resolution) {
  const double value = seconds(time);
  if (time == Time{}) return "0 s";
  if (value < 1e-3) return fmt::format("{:.{}f} µs", value * 1e6, decimals_for(resolution * 1e6));
  if (value < 1) return fmt::format("{:.{}f} ms", value * 1e3, decimals_for(resolution * 1e3));
  const int decimals = decimals_for(resolution);
  if (value < 60) return fmt::format("{:.{}f} s", value, decimals);

  // Rounded before it is split, or 119.99 s would read 1:60.
  const double unit = std::pow(10.0, decimals);
  const double rounded = std::round(value * unit) / unit;
  const auto minutes = static_cast<std::uint64_t>(rounded / 60);
  const std::string rest =
      fmt::format("{:0{}.{}f}", std::fmod(rounded, 60), decimals == 0 ? 2 : 3 + decimals, decimals);
  if (minutes < 60) return fmt::format("{}:{}", minutes, rest);
  return fmt::format("{}:{:02}:{}", minutes / 60, minutes % 60, rest);
}

std::string format_time(Time time) { return format_time(time, std::min(seconds(time) / 1000, 0.01)); }

std::string format_seconds(double duration) { return format_duration(std::chrono::duration<double>{duration}); }

std::string format_bytes(double bytes) {
  return bytes >= 0 && bytes < 0x1p64 ? format_size(static_cast<std::size_t>(bytes)) : std::string{unavailable};
}

std::string format_known_size(std::optional<std::uint64_t> bytes) {
  return bytes ? format_size(*bytes) : std::string{unavailable};
}

std::string format_size_change(std::int64_t bytes) {
  return fmt::format("{}{}", sign_of(bytes), format_size(magnitude_of(bytes)));
}

std::string format_count_change(std::int64_t count) {
  return fmt::format("{}{}", sign_of(count), format_count(magnitude_of(count)));
}

std::string format_share(double share) {
  if (share <= 0) return "0%";
  if (share >= 1) return "100%";
  if (share < 0.001) return "<0.1%";
  return fmt::format("{:.1f}%", std::min(share * 100, 99.9));
}

std::string format_address(std::uint64_t address) { return fmt::format("{:#x}", address); }

std::string without_folders(std::string_view command) {
  std::string shortened;
  std::size_t word = 0;
  for (const char character : command) {
    if (character == '/') {
      shortened.resize(word);
      continue;
    }
    shortened += character;
    if (character == ' ' || character == '=') word = shortened.size();
  }
  return printable(shortened);
}

}  // namespace tidemark::viewer
