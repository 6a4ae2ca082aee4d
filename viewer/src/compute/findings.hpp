#pragma once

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
  std::optional<SiteText> site;
  ScreenId screen{};
  HeapId heap{};             ///< 0 if any will do
  std::optional<Time> time;  ///< nothing for the end
};

/// The findings of the history's Report, in its order.
std::vector<FindingRow> finding_rows(const History& history, const Shared<HeapModel>& latest,
                                     const recording::Source::Status& status);

}  // namespace tidemark::viewer
