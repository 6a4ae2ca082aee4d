#include "cli/run/tally.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::launcher {

std::string name_of(const run::Greeting& process) {
  return process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.process);
}

std::string Remarks::Remark::who() const {
  return count == 1 ? name_of(first) : fmt::format("{} and {} more", name_of(first), format_count(count - 1));
}

void Remarks::add(const Words& words, const run::Greeting& process) {
  if (const auto same = std::ranges::find(kept_, words, &Remark::words); same != kept_.end()) {
    ++same->count;
    if (std::pair{process.rank, process.process} < std::pair{same->first.rank, same->first.process}) {
      same->first = process;
    }
  } else if (kept_.size() < most_kept) {
    kept_.push_back({words, process, 1});
  } else {
    ++left_out_;
  }
}

std::optional<run::Greeting> Tally::add(Outcome outcome) {
  if (!outcome.process.recording.empty()) ++recordings;
  ++(outcome.is_idle() ? idle : active);
  if (outcome.is_idle()) return std::move(outcome.process);

  for (const command::Table::Row& row : outcome.findings.rows) {
    (row.cells.front() == "leak" ? leaks : faults).add(row.cells, outcome.process);
  }
  if (!outcome.caveat.empty()) caveats.add({outcome.caveat}, outcome.process);
  const auto place = std::ranges::upper_bound(fullest, outcome.highest_peak(), std::greater{}, &Outcome::highest_peak);
  fullest.insert(place, std::move(outcome));
  if (fullest.size() <= most_kept) return std::nullopt;
  run::Greeting least = std::move(fullest.back().process);
  fullest.pop_back();
  return least;
}

}  // namespace tidemark::launcher
