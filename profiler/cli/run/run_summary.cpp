#include "cli/run/run_summary.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace tidemark::launcher {

std::optional<run::Handshake> RunSummary::add(ProcessSummary outcome) {
  if (!outcome.process.recording.empty()) ++recordings;
  ++(outcome.is_idle() ? idle : active);
  if (outcome.is_idle()) {
    if (idle_recordings.size() < most_idle_kept) idle_recordings.emplace_back(outcome.process.recording);
    return std::move(outcome.process);
  }

  peaks.add(outcome.process, outcome.highest_peak(), outcome.peak_lines);
  for (const recording::Finding& finding : outcome.findings) findings.add(finding, outcome.process);
  if (!outcome.caveat.empty()) caveats.add(outcome.caveat, outcome.process);
  const auto place =
      std::ranges::upper_bound(fullest, outcome.highest_peak(), std::greater{}, &ProcessSummary::highest_peak);
  fullest.insert(place, std::move(outcome));
  if (fullest.size() <= most_kept) return std::nullopt;
  run::Handshake least = std::move(fullest.back().process);
  fullest.pop_back();
  return least;
}

}  // namespace tidemark::launcher
