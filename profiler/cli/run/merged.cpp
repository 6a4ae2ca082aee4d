#include "cli/run/merged.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

namespace tidemark::launcher {
namespace {

constexpr std::size_t max_caveats = 2;

}  // namespace

std::string name_of(const run::Handshake& process) {
  return process.rank ? fmt::format("rank {}", *process.rank) : fmt::format("process {}", process.process);
}

void ProcessSet::add(const run::Handshake& process) {
  ++count;
  last = process.process;
  if (std::tie(process.rank, process.process) < std::tie(first.rank, first.process)) first = process;
}

std::string ProcessSet::name() const {
  return count == 1 ? name_of(first) : fmt::format("{} and {} more", name_of(first), format_count(count - 1));
}

void MergedFindings::add(const recording::Finding& finding, const run::Handshake& process) {
  omitted_[finding.kind] += finding.omitted;
  // One process may have the same finding in two heaps, and must not then be counted twice.
  const auto same = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const recording::Finding& known = entry.finding;
    return known.kind == finding.kind && known.what == finding.what && known.site == finding.site &&
           entry.processes.last != process.process;
  });
  if (same != entries_.end()) return same->processes.add(process);

  const auto place = std::ranges::upper_bound(entries_, finding, recording::ranks_before, &Entry::finding);
  entries_.insert(place, {finding, ProcessSet{process}});
  const auto is_of_kind = [&](const Entry& entry) { return entry.finding.kind == finding.kind; };
  if (std::cmp_less_equal(std::ranges::count_if(entries_, is_of_kind), recording::max_findings_per_kind)) return;
  const auto least = std::prev(std::find_if(entries_.rbegin(), entries_.rend(), is_of_kind).base());
  omitted_[finding.kind] += least->processes.count;
  entries_.erase(least);
}

std::vector<MergedFindings::Entry> MergedFindings::entries() const {
  std::vector<Entry> entries = entries_;
  auto omitted = omitted_;
  // The last of each kind has the count.
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    entry->finding.omitted = std::exchange(omitted.at(entry->finding.kind), 0);
  }
  return entries;
}

void MergedCaveats::add(const std::string& text, const run::Handshake& process) {
  if (const auto same = std::ranges::find(entries_, text, &Entry::text); same != entries_.end()) {
    same->processes.add(process);
  } else if (entries_.size() < max_caveats) {
    entries_.push_back({text, ProcessSet{process}});
  }
}

}  // namespace tidemark::launcher
