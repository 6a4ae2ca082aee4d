#include "tidemark/recording/ooms.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "tidemark/recording/finding.hpp"
#include "tidemark/recording/leaks.hpp"

#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t owners_at_an_oom = 3;

OomSite::Cause cause_of_oom(const HeapFigures& heap, std::uint64_t request) {
  // Tidemark's own allocator joins its holes before it gives up, and the driver's heap has none.
  // A few holes are what any full cache has, and joining them would only put the OOM off.
  const bool has_room = heap.bytes.cached >= std::max(request, heap.bytes.reserved / 8);
  if (heap.heap.role == Heap::Role::cache && has_room) return OomSite::Cause::fragmentation;
  return request > heap.bytes.requested ? OomSite::Cause::request : OomSite::Cause::live_memory;
}

void explain(OomSite& oom, const History& history, const HeapModel& latest) {
  if (oom.first.time < history.extent().begin) return;
  const auto then = history.at(oom.first.time);
  const HeapId heap = oom.first.what.heap;
  if (index_of(heap) >= then->heaps().size()) return;
  const HeapFigures& figures = then->heaps()[index_of(heap)];
  oom.cause = cause_of_oom(figures, oom.first.what.bytes);
  oom.bytes = figures.bytes;
  oom.off_device = figures.off_device;
  oom.owners = owners(*then, heap);
  oom.owners.resize(std::min(oom.owners.size(), owners_at_an_oom));
  if (!oom.owners.empty()) oom.holder = holder_of(latest, oom.owners.front().origin, HoldersFound::Occasion::oom);
}

}  // namespace

std::vector<OomSite> oom_sites(const History& history, const HeapModel& model) {
  std::map<std::pair<HeapId, Site>, OomSite> by_place;
  for (const OomEvent& oom : model.oom_events()) {
    const Site site = site_of(model, oom.what.origin);
    ++by_place.try_emplace({oom.what.heap, site}, OomSite{site, oom}).first->second.count;
  }
  std::vector<OomSite> sites;
  sites.reserve(by_place.size());
  for (auto& [place, site] : by_place) sites.push_back(std::move(site));
  std::ranges::stable_sort(sites, std::greater{},
                           [](const OomSite& oom) { return std::pair{oom.first.what.bytes, oom.count}; });
  for (OomSite& oom : sites | std::views::take(max_findings_per_kind)) explain(oom, history, model);
  return sites;
}

}  // namespace tidemark::recording
