#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

#include "analysis/findings/merged.hpp"
#include "analysis/findings/ranks.hpp"
#include "cli/run/process_summary.hpp"

namespace tidemark::launcher {

/// The combined results of a run's processes. Its size is bounded, however many there were.
struct RunSummary {
  static constexpr std::size_t most_kept = 8;
  static constexpr std::size_t most_idle_kept = 1024;

  /// Returns the process, this or an earlier one, that now has no place among the fullest.
  std::optional<run::Handshake> add(ProcessSummary outcome);

  std::vector<ProcessSummary> fullest;  ///< of those that are not idle, the highest peak first
  recording::RankPeaks peaks;
  recording::MergedFindings findings;
  recording::MergedCaveats caveats;
  std::vector<std::filesystem::path> idle_recordings;  ///< the first `most_idle_kept`
  std::size_t active = 0;
  std::size_t idle = 0;
  std::size_t recordings = 0;
};

}  // namespace tidemark::launcher
