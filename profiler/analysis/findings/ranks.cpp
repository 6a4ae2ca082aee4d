#include "analysis/findings/ranks.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <tuple>

#include <fmt/format.h>

#include "tidemark/recording/wording.hpp"
#include "tidemark/units.hpp"

#include "analysis/findings/comparison.hpp"
#include "analysis/findings/merged.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t lines_for_each_process = 64;
constexpr double least_outlying_share = 0.05;
constexpr double least_outlying_bytes = 1_MiB;
/// In median absolute deviations, of which a standard deviation is about one and a half. Batches of different lengths
/// scatter the peaks, and the highest of them is then no outlier.
constexpr double least_outlying_deviations = 5;

/// Of a range that is not empty. An even count has the mean of the middle two.
template <class Range, class Value>
double median_of(const Range& range, Value value) {
  std::vector<double> values;
  values.reserve(range.size());
  for (const auto& element : range) values.push_back(static_cast<double>(std::invoke(value, element)));
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::string describe_line(const Owner& change) {
  const Site& site = change.site;
  const std::string size =
      format_size(static_cast<std::uint64_t>(std::abs(change.bytes))) + (change.bytes > 0 ? " more" : " less");
  if (!site.file.empty()) return fmt::format("{} at {}", size, short_place(site));
  return fmt::format("{} {}", size, site.label.empty() ? "at an unknown line" : "in " + site.label);
}

}  // namespace

std::vector<Owner> lines_at_peak(std::span<const OwnedPeak> peaks) {
  if (peaks.empty()) return {};
  // Ranks peak in different steps and modules, so labels and scopes would keep one line's memory apart.
  std::map<Site, Owner> by_line;
  for (const Owner& owner : peaks.front().owners) {
    Site site = owner.site;
    site.scopes.clear();
    if (!site.file.empty()) site.label.clear();
    Owner& sum = by_line.try_emplace(site, Owner{site}).first->second;
    sum.bytes += owner.bytes;
    sum.blocks += owner.blocks;
  }
  std::vector<Owner> lines;
  lines.reserve(by_line.size());
  for (auto& [site, sum] : by_line) lines.push_back(std::move(sum));
  std::ranges::stable_sort(lines, std::greater{}, &Owner::bytes);
  lines.resize(std::min(lines.size(), lines_for_each_process));
  return lines;
}

std::string RankVerdict::describe() const {
  if (compared < 2) return "fewer than two processes had device memory, so there is nothing to compare";
  if (!outlier) {
    if (format_size(lowest) == format_size(highest)) return "none stands out: each peaks at " + format_size(highest);
    return fmt::format("none stands out: the peaks are from {} to {}, with a median of {}", format_size(lowest),
                       format_size(highest), format_size(median));
  }
  const auto distance = static_cast<std::uint64_t>(std::abs(outlier->excess()));
  std::string text = fmt::format("{} stands out: its peak of {} is {} ({:.0f}%) {} the median of the others",
                                 process_name(outlier->process), format_size(outlier->peak), format_size(distance),
                                 100 * static_cast<double>(distance) / static_cast<double>(outlier->others_median),
                                 outlier->excess() > 0 ? "above" : "below");
  if (!outlier->lines.empty()) text += ", with " + describe_line(outlier->lines.front());
  if (outlier->alike > 0)
    text += fmt::format("; {} more {} out too", format_count(outlier->alike), outlier->alike == 1 ? "stands" : "stand");
  return text;
}

void RankPeaks::add(const ProcessIdentity& process, std::uint64_t peak, std::span<const Owner> lines) {
  if (peak == 0 || entries_.size() == max_processes) return;
  Entry entry{process, peak};
  for (const Owner& line : lines) {
    const auto [known, is_new] = site_numbers_.try_emplace(line.site, sites_.size());
    if (is_new) sites_.push_back(line.site);
    entry.lines.push_back({known->second, line.bytes, line.blocks});
  }
  const auto order = [](const Entry& one) { return std::tuple{~one.peak, one.process.rank, one.process.process}; };
  const auto place = std::ranges::upper_bound(entries_, order(entry), {}, order);
  entries_.insert(place, std::move(entry));
}

std::vector<Owner> RankPeaks::owners_of(const Entry& entry) const {
  std::vector<Owner> lines;
  lines.reserve(entry.lines.size());
  for (const Line& line : entry.lines)
    lines.push_back({.site = sites_[line.site], .bytes = line.bytes, .blocks = line.blocks});
  return lines;
}

std::optional<RankVerdict::Outlier> RankPeaks::outlier(const Entry& candidate, std::span<const Entry> others) const {
  const double median = median_of(others, &Entry::peak);
  const auto offset = [median](const Entry& entry) { return static_cast<double>(entry.peak) - median; };
  const double scatter = median_of(others, [&](const Entry& entry) { return std::abs(offset(entry)); });
  const double least =
      std::max({least_outlying_share * median, least_outlying_bytes, least_outlying_deviations * scatter});
  const double side = offset(candidate) < 0 ? -1 : 1;
  const auto stands_out = [&](const Entry& entry) { return side * offset(entry) > least; };
  if (!stands_out(candidate)) return std::nullopt;

  const Entry& typical = others[others.size() / 2];
  std::vector<Owner> lines = owner_changes(owners_of(typical), owners_of(candidate));
  std::erase_if(lines, [](const Owner& line) { return line.bytes == 0; });
  std::ranges::stable_partition(lines, [side](const Owner& line) { return (line.bytes > 0) == (side > 0); });
  return RankVerdict::Outlier{.process = candidate.process,
                              .peak = candidate.peak,
                              .others_median = static_cast<std::uint64_t>(median),
                              .alike = static_cast<std::size_t>(std::ranges::count_if(others, stands_out)),
                              .typical = typical.process,
                              .lines = std::move(lines)};
}

RankVerdict RankPeaks::verdict() const {
  if (entries_.empty()) return {};
  const std::span all{entries_};
  RankVerdict result{.compared = all.size(),
                     .lowest = all.back().peak,
                     .median = static_cast<std::uint64_t>(median_of(all, &Entry::peak)),
                     .highest = all.front().peak};
  if (all.size() >= 2) result.outlier = outlier(all.front(), all.subspan(1));
  if (all.size() >= 3 && !result.outlier) result.outlier = outlier(all.back(), all.first(all.size() - 1));
  return result;
}

}  // namespace tidemark::recording
