#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/merged.hpp"
#include "analysis/findings/ranks.hpp"
#include "analysis/report/json.hpp"
#include "analysis/report/page.hpp"

namespace tidemark::command {

/// One report over several recordings, such as those of a job's ranks.
struct JobReport {
  struct Process {
    ProcessIdentity identity;  ///< its `recording` is the target, as the user gave it
    std::string machine;
    std::string device;  ///< the fullest; empty if it had no device memory
    std::uint64_t peak = 0;
    std::size_t finding_count = 0;
  };

  /// Reads one target at a time, and keeps a few KiB of each. There must be at least one. It blocks and throws as
  /// Report::read does, and throws InvalidInput for a target that is named twice, or for too many.
  explicit JobReport(std::span<const std::string> targets);

  /// The one to read next: the one that is far above the rest, or else has the first finding, or the highest peak.
  const ProcessIdentity& most_telling() const;

  std::string program;             ///< the command of the process with the highest peak
  std::vector<Process> processes;  ///< the highest peak first
  recording::RankVerdict verdict;
  std::vector<recording::MergedFindings::Entry> findings;
  std::vector<std::string> caveats;  ///< "rank 2 and 5 more: still running"
};

Page job_page(const JobReport& job);
Json job_json(const JobReport& job);

}  // namespace tidemark::command
