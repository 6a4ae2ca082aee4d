#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compute/format.hpp"

namespace tidemark::viewer {

/// What one line has had copied, in one direction for one reason.
struct CopyRow {
  struct Total {
    Time until{};
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    double seconds = 0;  ///< on the host
  };

  SiteText site;
  std::string_view direction;
  std::string reason;
  std::string device;
  Total total;
};

/// Every copy of a history, added up so that the totals at any moment are a search away.
struct CopyLog {
  struct Line {
    CopyRow row;
    std::vector<CopyRow::Total> totals;  ///< after each copy
  };

  std::vector<Line> lines;
};

/// It goes through all the events. `edition` makes an AsyncMemo do so again.
CopyLog copy_log_of(const History& history, std::uint64_t edition);
/// An edition that changes whenever a growing history has a twentieth more events, so that going through them all
/// stays a small share of the time.
std::uint64_t edition_for(std::uint64_t events, bool growing);

/// The most bytes first.
std::vector<CopyRow> copies_until(const CopyLog& log, Time time);

}  // namespace tidemark::viewer
