#include "tidemark/recording/leftovers.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <map>
#include <set>
#include <unordered_map>

#include "tidemark/recording/figures.hpp"

#include "analysis/findings/site_families.hpp"

namespace tidemark::recording {
namespace {

/// Up to this much inactivity before the end counts as time spent exiting. Python and a framework need much of it.
constexpr std::chrono::seconds time_to_exit{2};

/// Whether blocks were allocated at a steady rate until `end`. For each count, it splits the youngest blocks into eight
/// runs of that count. The rate is steady if, at the pace of the second quickest run, the eight would fill at least
/// half the time from their oldest block to `end`. A loop passes at some count. A cache that grows in bursts and then
/// stops passes at none.
bool come_steadily(std::vector<Time> births, Time end) {
  constexpr std::size_t runs = 8;
  std::ranges::sort(births, std::greater{});
  for (std::size_t count = 1; runs * count < births.size(); ++count) {
    std::array<Time, runs> lengths{};
    for (std::size_t run = 0; run < runs; ++run) lengths[run] = births[run * count] - births[(run + 1) * count];
    std::ranges::sort(lengths);
    if (lengths[1] > Time{} && lengths[1] >= (end - births[runs * count]) / (2 * runs)) return true;
  }
  return false;
}

/// "step 1" and "step 2" are one place in a loop, however few steps there were.
Site place_in_loop(const Site& site, const SiteFamilies& families) {
  Site place = families.shared_site(site);
  std::erase_if(place.scopes, [](char letter) { return letter == '#' || (letter >= '0' && letter <= '9'); });
  return place;
}

/// Of the live blocks whose age is known.
void for_each_birth(const HeapModel& model, HeapId heap, const auto& visit) {
  model.for_each_block(heap, [&](const Block& held) {
    if (!held.pending && held.born >= Time{}) visit(held.block.origin, held.born);
  });
}

std::set<Site> sites_that_come_steadily(const HeapModel& model, HeapId heap, const SiteFamilies& families, Time end) {
  std::unordered_map<OriginId, std::vector<Time>> by_origin;
  for_each_birth(model, heap, [&](OriginId origin, Time born) { by_origin[origin].push_back(born); });
  std::map<Site, std::vector<Time>> by_site;
  for (const auto& [origin, births] : by_origin) {
    std::vector<Time>& all = by_site[place_in_loop(site_of(model, origin), families)];
    all.insert(all.end(), births.begin(), births.end());
  }
  std::set<Site> sites;
  for (auto& [site, births] : by_site) {
    if (come_steadily(std::move(births), end)) sites.insert(site);
  }
  return sites;
}

/// The leak test for tensors. A steady rate proves nothing there, because the last step's gradients have one too.
/// Weights are all allocated early and gradients all late, whereas a leak has live blocks from most eighths of the
/// work, including its last quarter.
std::set<Site> sites_that_come_all_along(const HeapModel& model, HeapId heap, const SiteFamilies& families,
                                         Interval work) {
  constexpr std::size_t slices = 8;
  const Time slice = (work.end - work.begin) / Time::rep{slices} + Time{1};
  std::unordered_map<OriginId, std::bitset<slices>> by_origin;
  for_each_birth(model, heap, [&](OriginId origin, Time born) {
    if (born < work.begin) return;
    by_origin[origin].set(std::min(static_cast<std::size_t>((born - work.begin) / slice), slices - 1));
  });
  std::map<Site, std::bitset<slices>> by_site;
  for (const auto& [origin, born_in] : by_origin) by_site[place_in_loop(site_of(model, origin), families)] |= born_in;
  std::set<Site> sites;
  for (const auto& [site, born_in] : by_site) {
    if (born_in.count() > slices / 2 && (born_in >> (slices - 2)).any()) sites.insert(site);
  }
  return sites;
}

Leftovers sort_owners(std::vector<Owner> all, const SiteFamilies& families, const std::set<Site>& leaking) {
  Leftovers sorted;
  for (Owner& owner : all) {
    (leaking.contains(place_in_loop(owner.site, families)) ? sorted.leaked : sorted.held).push_back(std::move(owner));
  }
  sorted.leaked = families.merge(sorted.leaked);
  return sorted;
}

}  // namespace

std::vector<Owner> growing_owners(const HeapModel& model, HeapId heap, Interval work) {
  const std::vector<Owner> all = owners(model, heap);
  const SiteFamilies families{all};
  work.end = std::max(work.begin, work.end);
  return sort_owners(all, families, sites_that_come_all_along(model, heap, families, work)).leaked;
}

Time end_of_work(const History& history, const HeapModel& latest) {
  const Interval exiting{std::max<Time>(latest.time() - time_to_exit, {}), latest.time()};
  Time last = exiting.begin;
  for (const ActivityMark& mark : history.activities(exiting, 1)) last = std::max(last, mark.when.end);
  for (const HeapFigures& figures : latest.heaps()) {
    latest.for_each_block(figures.heap.id, [&last](const Block& held) { last = std::max(last, held.born); });
  }
  return last;
}

Leftovers leftovers(const HeapModel& model, HeapId heap, Time end_of_work) {
  const std::vector<Owner> all = owners(model, heap);
  const SiteFamilies families{all};
  const auto figures = std::ranges::find(model.heaps(), heap, [](const HeapFigures& one) { return one.heap.id; });
  if (figures == model.heaps().end() || !figures->heap.held_at_exit) return {.leaked = families.merge(all)};
  if (figures->heap.from_driver) {
    if (process_figures(model).ledger_stopped) return {};  // any of them may have been freed unseen
    return sort_owners(all, families, sites_that_come_steadily(model, heap, families, end_of_work));
  }

  // The work begins with its oldest survivor, as Python can take longer to start than to run.
  Interval work{end_of_work, end_of_work};
  for_each_birth(model, heap, [&](OriginId /*origin*/, Time born) { work.begin = std::min(work.begin, born); });
  return sort_owners(all, families, sites_that_come_all_along(model, heap, families, work));
}

}  // namespace tidemark::recording
