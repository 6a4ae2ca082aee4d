#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <map>
#include <set>
#include <string_view>
#include <unordered_map>

#include "tidemark/recording/driver_findings.hpp"

namespace tidemark::recording {
namespace {

/// A silence of this long before the end is put down to exiting. Python and a framework take a good part of it.
constexpr std::chrono::seconds time_to_exit{2};

/// Cuts the youngest blocks into eight runs of equal count, and asks whether at the pace of all but the quickest run
/// they would take at least half the time from the oldest of them to the end. A loop passes that at some count. A cache
/// that warms up grows in bursts and then stops, and passes at none.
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

/// For tensors, where a steady pace says nothing: the last step's gradients have one. Weights are all born early and
/// gradients all lately, but a leak has survivors from most eighths of the work, and from its last quarter.
bool come_all_along(const std::vector<Time>& births, Interval work) {
  constexpr std::size_t slices = 8;
  const Time slice = (work.end - work.begin) / Time::rep{slices} + Time{1};
  std::bitset<slices> born_in;
  for (const Time born : births) {
    born_in.set(std::min(static_cast<std::size_t>((born - work.begin) / slice), slices - 1));
  }
  return born_in.count() > slices / 2 && (born_in >> (slices - 2)).any();
}

/// What its variables still name is not freed before a recording ends.
bool is_python(const Process& process) {
  const std::string_view program = std::string_view{process.command}.substr(0, process.command.find(' '));
  return program.substr(program.rfind('/') + 1).starts_with("python");
}

/// "step 1" and "step 2" are one place in a loop.
Site without_numbers(Site site) {
  std::erase_if(site.scopes, [](char letter) { return letter == '#' || (letter >= '0' && letter <= '9'); });
  return site;
}

std::set<Site> growing_sites(const HeapModel& model, const Heap& heap, Time end) {
  Interval work{end, end};
  std::unordered_map<OriginId, std::vector<Time>> by_origin;
  model.for_each_block(heap.id, [&](const Block& held) {
    if (held.born < Time{}) return;
    by_origin[held.block.origin].push_back(held.born);
    work.begin = std::min(work.begin, held.born);
  });
  std::map<Site, std::vector<Time>> by_site;
  for (const auto& [origin, births] : by_origin) {
    std::vector<Time>& all = by_site[without_numbers(site_of(model, origin))];
    all.insert(all.end(), births.begin(), births.end());
  }
  std::set<Site> growing;
  for (auto& [site, births] : by_site) {
    if (heap.from_driver ? come_steadily(std::move(births), end) : come_all_along(births, work)) growing.insert(site);
  }
  return growing;
}

}  // namespace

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
  std::vector<Owner> all = owners(model, heap);
  const auto figures = std::ranges::find(model.heaps(), heap, [](const HeapFigures& one) { return one.heap.id; });
  if (figures == model.heaps().end() || !(figures->heap.from_driver || is_python(model.process()))) {
    return {.leaked = std::move(all)};
  }

  const std::set<Site> growing = growing_sites(model, figures->heap, end_of_work);
  Leftovers sorted;
  for (Owner& owner : all) {
    (growing.contains(without_numbers(owner.site)) ? sorted.leaked : sorted.held).push_back(std::move(owner));
  }
  return sorted;
}

}  // namespace tidemark::recording
