#include "cli/run/merged.hpp"

#include <algorithm>
#include <iterator>
#include <tuple>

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
  const auto of_kind =
      std::ranges::equal_range(entries_, finding.kind, {}, [](const Entry& entry) { return entry.finding.kind; });
  if (of_kind.size() <= recording::max_findings_per_kind) return;
  omitted_[finding.kind] += of_kind.back().processes.count;
  entries_.erase(std::prev(of_kind.end()));
}

std::vector<MergedFindings::Entry> MergedFindings::entries() const {
  std::vector<Entry> entries = entries_;
  for (std::size_t index = 0; index < entries.size(); ++index) {
    recording::Finding& finding = entries[index].finding;
    const bool is_last_of_kind = index + 1 == entries.size() || entries[index + 1].finding.kind != finding.kind;
    finding.omitted = is_last_of_kind ? omitted_.at(finding.kind) : 0;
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
