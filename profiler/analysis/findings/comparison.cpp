#include "analysis/findings/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {

namespace {

/// The parts of a site that do not change when its file is edited, or is built in another folder.
Site without_position(Site site) {
  site.line = 0;
  site.source.clear();
  site.file = short_place(site);
  return site;
}

/// Gives owners of `before` their sites in `after`. Sites that differ only in position are paired in order if there are
/// as many on each side, and otherwise by line.
void follow_edits(std::vector<Owner>& before, const std::vector<Owner>& after) {
  struct Alike {
    std::multimap<std::uint32_t, Site*> before;
    std::multimap<std::uint32_t, const Site*> after;
  };
  std::map<Site, Alike> groups;
  for (Owner& owner : before) groups[without_position(owner.site)].before.emplace(owner.site.line, &owner.site);
  for (const Owner& owner : after) groups[without_position(owner.site)].after.emplace(owner.site.line, &owner.site);

  for (auto& [key, alike] : groups) {
    auto in_order = alike.after.begin();
    for (const auto& [line, site] : alike.before) {
      const auto match = alike.before.size() == alike.after.size() ? in_order++ : alike.after.find(line);
      if (match != alike.after.end()) *site = *match->second;
    }
  }
}

std::vector<Owner> owners_at_peak(std::span<const OwnedPeak> peaks) {
  return peaks.empty() ? std::vector<Owner>{} : peaks.front().owners;
}

/// One site may have leaked in several heaps.
std::vector<Owner> leak_owners_of(const Summary& summary) {
  std::map<Site, Owner> by_site;
  for (const Summary::Leftover& leak : summary.leaks) {
    Owner& sum = by_site.try_emplace(leak.owner.site, Owner{leak.owner.site, leak.owner.origin}).first->second;
    sum.bytes += leak.owner.bytes;
    sum.blocks += leak.owner.blocks;
  }
  std::vector<Owner> list;
  list.reserve(by_site.size());
  for (auto& [site, sum] : by_site) list.push_back(std::move(sum));
  return list;
}

std::vector<CacheStats> caches_by_name(const Summary& summary) {
  std::map<std::string, CacheStats> sums;
  for (const CacheFigures& cache : summary.caches) {
    CacheStats& sum = sums.try_emplace(cache.counts.name, CacheStats{cache.counts.name}).first->second;
    add_to(sum.hits, cache.counts.hits);
    add_to(sum.misses, cache.counts.misses);
  }
  std::vector<CacheStats> list;
  list.reserve(sums.size());
  for (auto& [name, sum] : sums) list.push_back(std::move(sum));
  return list;
}

std::vector<CallStats> host_calls(const Summary& summary) {
  std::vector<CallStats> list;
  list.reserve(summary.calls.size());
  for (const CallFigures& call : summary.calls) list.push_back(call.host);
  return list;
}

/// Pairs by name, and ranks by the change in `measure`.
template <class Figures>
std::vector<Both<Figures>> side_by_side(const std::vector<Figures>& before, const std::vector<Figures>& after,
                                        double (*measure)(const Figures&)) {
  std::map<std::string_view, Both<Figures>> by_name;
  for (const Figures& figures : before) by_name[figures.name].before = figures;
  for (const Figures& figures : after) by_name[figures.name].after = figures;
  std::vector<Both<Figures>> pairs;
  pairs.reserve(by_name.size());
  for (auto& [name, both] : by_name) pairs.emplace_back(std::move(both)).name = name;
  std::ranges::stable_sort(pairs, std::greater{}, [measure](const Both<Figures>& both) {
    return std::abs(measure(both.after.value_or(Figures{})) - measure(both.before.value_or(Figures{})));
  });
  return pairs;
}

}  // namespace

std::vector<Owner> owner_changes(std::vector<Owner> before, const std::vector<Owner>& after) {
  follow_edits(before, after);
  std::vector<Owner> changed = growth(before, after);
  std::ranges::stable_sort(changed, std::greater{}, [](const Owner& owner) { return std::abs(owner.bytes); });
  return changed;
}

Comparison::Comparison(const Summary& before, std::span<const OwnedPeak> peaks_before, const Summary& after,
                       std::span<const OwnedPeak> peaks_after)
    : peak_owners{owner_changes(owners_at_peak(peaks_before), owners_at_peak(peaks_after))},
      leak_owners{owner_changes(leak_owners_of(before), leak_owners_of(after))},
      caches{side_by_side<CacheStats>(caches_by_name(before), caches_by_name(after),
                                      [](const CacheStats& cache) { return static_cast<double>(cache.misses); })},
      calls{side_by_side<CallStats>(host_calls(before), host_calls(after),
                                    [](const CallStats& call) { return call.total.count(); })} {}

}  // namespace tidemark::recording
