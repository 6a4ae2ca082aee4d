#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/source.hpp"

#include "compute/format.hpp"
#include "compute/screen_id.hpp"

namespace tidemark::viewer {

/// A finding as the overview shows it, and where a click on it leads.
struct FindingRow {
  std::string_view title;
  bool is_error = false;
  std::string what;
  std::string detail;
  std::string held_by;  ///< empty if that is not known
  std::vector<std::string> advice;
  std::optional<SiteText> site;
  ScreenId screen{};
  HeapId heap{};             ///< 0 if any will do
  std::optional<Time> time;  ///< nothing for the end
};

/// What the recording says of one owner's memory.
struct LeakRow {
  enum class Verdict : std::uint8_t { leak, growing, unclear };

  Verdict verdict{};
  SiteText site;
  HeapId heap{};
  std::uint64_t bytes = 0;
  std::string evidence;  ///< "+250 MiB in each of 40 steps"
  std::string held_by;
  std::vector<std::string> notes;  ///< the doubt, and the chain of references
  std::optional<Interval> when;    ///< nothing unless it kept growing
};

/// The history's Report, as far as the viewer shows it.
struct Diagnosis {
  std::vector<FindingRow> findings;  ///< in its order
  std::vector<LeakRow> leaks;        ///< by verdict, and then the most bytes first
  /// Why there may be a leak that is not among the findings. Empty if there is no such reason.
  std::string doubt;
};

Diagnosis diagnosis_of(const History& history, const Shared<HeapModel>& latest,
                       const recording::Source::Status& status);

}  // namespace tidemark::viewer
