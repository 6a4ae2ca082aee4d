#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tidemark::viewer {

enum class ScreenId : std::uint8_t { overview, timeline, map, allocations, caches, locality, calls, leaks };

struct ScreenInfo {
  ScreenId id{};
  std::string_view name;  ///< on the command line
  std::string_view title;
  std::string_view purpose;
  /// Until the user moves it, the cursor rests where the screen has most to show: the end for one that counts, and
  /// otherwise the peak.
  bool counts = false;
};

/// In order of id.
inline constexpr std::array<ScreenInfo, 8> screen_infos{{
    {ScreenId::overview, "overview", "Overview", "What is wrong, and where each device's memory is"},
    {ScreenId::timeline, "timeline", "Timeline", "Memory over time, with ops, transfers and spills"},
    {ScreenId::map, "map", "Memory map", "Where the blocks and the holes lie"},
    {ScreenId::allocations, "allocations", "Allocations", "Every live block, and a flame graph of their bytes"},
    {ScreenId::caches, "caches", "Caches", "Hit rates over time, and workspaces", true},
    {ScreenId::locality, "locality", "Locality",
     "Misplaced pointers, buffers that bounce, and the lines behind all copies", true},
    {ScreenId::calls, "calls", "Calls", "Counts, host and device time, and histograms", true},
    {ScreenId::leaks, "leaks", "Leaks and OOM", "What grew between two moments, and why an allocation failed", true},
}};

constexpr const ScreenInfo& info_of(ScreenId id) { return screen_infos[static_cast<std::size_t>(id)]; }

}  // namespace tidemark::viewer
