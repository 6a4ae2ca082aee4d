#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compute/screen_id.hpp"
#include "compute/words.hpp"

namespace tidemark::viewer {

/// Something that is wrong, and where to look.
struct Concern {
  enum class Severity : std::uint8_t { fault, warning };

  Severity severity{};
  std::string title;
  std::string detail;
  std::optional<SiteWords> site;
  ScreenId screen{};
  HeapId heap{};             ///< 0 if any will do
  std::optional<Time> time;  ///< nothing for the end
};

/// What a history that began at `start` has shown by its latest moment: faults first, and the worst few of each sort.
std::vector<Concern> concerns_in(const HeapModel& latest, Time start, Time end_of_work);

}  // namespace tidemark::viewer
