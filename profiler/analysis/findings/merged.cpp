#include "analysis/findings/merged.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t max_caveats = 2;

bool belongs_in(const MergedFindings::Entry& entry, const Finding& finding) {
  const Finding& known = entry.finding;
  if (known.kind != finding.kind || known.site != finding.site) return false;
  if (known.what == finding.what) return true;
  if (!known.site || !known.bytes || !finding.bytes) return false;
  const std::uint64_t most = std::max(*known.bytes, *finding.bytes);
  return most - std::min(entry.least_bytes, *finding.bytes) <= most / 4;
}

}  // namespace

std::string process_name(const ProcessIdentity& process) {
  if (process.rank) return fmt::format("rank {}", *process.rank);
  if (process.process != 0) return fmt::format("process {}", process.process);
  return process.recording.substr(process.recording.rfind('/') + 1);
}

void ProcessSet::add(const ProcessIdentity& process, bool may_lead) {
  ++count;
  last = process;
  if (may_lead && std::tie(process.rank, process.process) < std::tie(first.rank, first.process)) first = process;
}

std::string ProcessSet::name() const {
  return count == 1 ? process_name(first) : fmt::format("{} and {} more", process_name(first), format_count(count - 1));
}

void MergedFindings::add(const Finding& finding, const ProcessIdentity& process) {
  omitted_[finding.kind] += finding.omitted;
  // One process may have the same finding in two heaps, and must not then be counted twice.
  const auto same = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return belongs_in(entry, finding) && entry.processes.last != process; });
  Entry added{finding, ProcessSet{process}, finding.bytes.value_or(0)};
  if (same != entries_.end()) {
    added.least_bytes = same->least_bytes = std::min(same->least_bytes, added.least_bytes);
    const bool reads_the_same = same->finding.what == finding.what;
    if (reads_the_same || finding.bytes <= same->finding.bytes) return same->processes.add(process, reads_the_same);
    added.processes.count += same->processes.count;
    entries_.erase(same);
  }

  const auto place = std::ranges::upper_bound(entries_, finding, ranks_before, &Entry::finding);
  entries_.insert(place, std::move(added));
  const auto is_of_kind = [&](const Entry& entry) { return entry.finding.kind == finding.kind; };
  if (std::cmp_less_equal(std::ranges::count_if(entries_, is_of_kind), max_findings_per_kind)) return;
  const auto least = std::prev(std::ranges::find_if(entries_ | std::views::reverse, is_of_kind).base());
  omitted_[finding.kind] += least->processes.count;
  entries_.erase(least);
}

std::vector<MergedFindings::Entry> MergedFindings::entries() const {
  std::vector<Entry> entries = entries_;
  auto omitted = omitted_;
  // The last of each kind has the count.
  for (Entry& entry : entries | std::views::reverse) {
    entry.finding.omitted = std::exchange(omitted.at(entry.finding.kind), 0);
  }
  return entries;
}

void MergedCaveats::add(const std::string& text, const ProcessIdentity& process) {
  if (const auto same = std::ranges::find(entries_, text, &Entry::text); same != entries_.end()) {
    same->processes.add(process);
  } else if (entries_.size() < max_caveats) {
    entries_.push_back({text, ProcessSet{process}});
  }
}

}  // namespace tidemark::recording
