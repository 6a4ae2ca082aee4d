#include "tidemark/recording/ooms.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "tidemark/recording/devices.hpp"
#include "tidemark/recording/finding.hpp"
#include "tidemark/recording/leaks.hpp"
#include "tidemark/saturating.hpp"

#include "analysis/reader/numbers.hpp"
#include "model/rules.hpp"

namespace tidemark::recording {
namespace {

constexpr std::size_t owners_at_an_oom = 3;
/// A neighbour is named if it holds one part in this many of the device, which a CUDA context alone does not.
constexpr std::uint64_t parts_for_a_neighbour = 8;
/// A request can fail with one part in this many still free, as the driver keeps some back and caches round up.
constexpr std::uint64_t parts_for_slack = 64;

std::uint64_t resident_in(const HeapFigures& heap) { return heap.off_device.resident(heap.bytes); }

std::uint64_t bytes_of(const std::vector<OomSite::Neighbour>& neighbours) {
  std::uint64_t bytes = 0;
  for (const OomSite::Neighbour& neighbour : neighbours) add_to(bytes, neighbour.bytes);
  return bytes;
}

std::vector<OomSite::Neighbour> neighbours_at(const HeapModel& then, const Refused& request) {
  const Heap& refusing = then.heaps()[index_of(request.heap)].heap;
  const std::vector<DeviceMemory> devices = device_memory(then);
  const auto device = std::ranges::find(devices, then.text(refusing.device), &DeviceMemory::device);
  if (refusing.kind != MemoryKind::device || device == devices.end()) return {};
  const std::uint64_t total = device->total.value_or(0);
  const std::uint64_t free = device->free.value_or(total);
  if (total == 0 || sub_sat(free, total / parts_for_slack) >= request.bytes) return {};

  std::vector<OomSite::Neighbour> neighbours{{.bytes = device->others.value_or(0) + device->unattributed.value_or(0)}};
  for (const HeapId id : device->heaps) {
    const HeapFigures& heap = then.heaps()[index_of(id)];
    if (id != request.heap && heap.heap.kind == MemoryKind::device) neighbours.push_back({id, resident_in(heap)});
  }
  const std::uint64_t least = total / parts_for_a_neighbour;
  std::erase_if(neighbours, [least](const OomSite::Neighbour& neighbour) { return neighbour.bytes <= least; });
  if (sub_sat(request.bytes, free) > bytes_of(neighbours)) return {};
  std::ranges::stable_sort(neighbours, std::greater{}, &OomSite::Neighbour::bytes);
  return neighbours;
}

OomSite::Cause cause_of_oom(const HeapFigures& heap, const OomSite& oom) {
  const std::uint64_t request = oom.first.what.bytes;
  // Tidemark's own allocator joins its holes before it gives up, and the driver's heap has none.
  // A few holes are what any full cache has, and joining them would only put the OOM off.
  const bool has_room = heap.bytes.cached >= std::max(request, heap.bytes.reserved / 8);
  if (heap.heap.role == Heap::Role::cache && has_room) return OomSite::Cause::fragmentation;
  if (bytes_of(oom.neighbours) > std::max(resident_in(heap), request)) return OomSite::Cause::neighbours;
  return request > heap.bytes.requested ? OomSite::Cause::request : OomSite::Cause::live_memory;
}

void explain(OomSite& oom, const History& history, const HeapModel& latest) {
  if (oom.first.time < history.extent().begin) return;
  const auto then = history.at(oom.first.time);
  const HeapId heap = oom.first.what.heap;
  if (index_of(heap) >= then->heaps().size()) return;
  const HeapFigures& figures = then->heaps()[index_of(heap)];
  oom.neighbours = neighbours_at(*then, oom.first.what);
  oom.cause = cause_of_oom(figures, oom);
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
