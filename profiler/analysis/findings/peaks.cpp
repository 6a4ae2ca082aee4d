#include "tidemark/recording/peaks.hpp"

#include <algorithm>
#include <map>

#include "tidemark/label.hpp"

#include "analysis/findings/heap_changes.hpp"
#include "analysis/reader/numbers.hpp"

namespace tidemark::recording {

namespace {

/// Heaps reach their own peaks at different times, so the peak of their sum takes a pass over the events.
void find_joint_peaks(const History& history, std::vector<DevicePeak>& peaks) {
  struct Share {
    std::size_t device = 0;
    std::uint64_t live = 0;
  };
  std::map<HeapId, Share> shares;
  for (std::size_t device = 0; device < peaks.size(); ++device) {
    for (const HeapId heap : peaks[device].heaps) shares[heap].device = device;
  }

  std::vector<std::uint64_t> live(peaks.size());
  const auto follow = [&](Time time, const HeapFigures& figures) {
    const auto found = shares.find(figures.heap.id);
    if (found == shares.end()) return;
    Share& share = found->second;
    live[share.device] += figures.bytes.requested - share.live;
    share.live = figures.bytes.requested;
    History::Peak& peak = peaks[share.device].recorded;
    if (live[share.device] > peak.requested) peak = {time, live[share.device]};
  };
  replay_with_heaps(history, [](const Event&, const HeapModel&) {}, follow);
}

std::uint64_t sum_of_peaks(const HeapModel& model, const std::vector<HeapId>& heaps) {
  std::uint64_t sum = 0;
  for (const HeapFigures& figures : model.heaps()) {
    if (std::ranges::count(heaps, figures.heap.id) != 0) add_to(sum, figures.peak_requested);
  }
  return sum;
}

void break_down(OwnedPeak& peak, const HeapModel& then, const Summary& summary) {
  // A leak's origins have temporaries too, so no more than its own size counts as leaked.
  std::vector<std::uint64_t> uncounted;
  std::map<OriginId, std::size_t> leak_of_origin;
  for (const auto* list : {&summary.leaks, &summary.growing}) {
    for (const Summary::Leftover& leak : *list) {
      if (!leak.growth || peak.recorded.time < leak.growth->when.begin) continue;
      for (const OriginId origin : leak.growth->origins) leak_of_origin[origin] = uncounted.size();
      uncounted.push_back(static_cast<std::uint64_t>(leak.owner.bytes));
    }
  }

  for (const HeapId heap : peak.heaps) {
    then.for_each_block(heap, [&](const Block& held) {
      if (held.pending) return;
      const Origin& origin = then.origin(held.block.origin);
      const auto category = static_cast<std::size_t>(origin.category);
      add_to(peak.categories[category], held.block.bytes);
      if (const auto leak = leak_of_origin.find(origin.id); leak != leak_of_origin.end()) {
        const std::uint64_t leaked = std::min(held.block.bytes, uncounted[leak->second]);
        uncounted[leak->second] -= leaked;
        peak.leaked[category] += leaked;
      }
    });
  }
  peak.modules = module_shares(then, peak.heaps);
}

}  // namespace

std::vector<DevicePeak> device_peaks(const History& history, const HeapModel& model) {
  std::vector<DevicePeak> peaks;
  for (const HeapFigures& figures : model.heaps()) {
    if (figures.heap.kind != MemoryKind::device || (figures.allocations == 0 && figures.peak_requested == 0)) continue;
    const std::string_view device = model.text(figures.heap.device);
    auto peak = std::ranges::find(peaks, device, &DevicePeak::device);
    if (peak == peaks.end()) peak = peaks.insert(peak, {.device = std::string{device}});
    peak->heaps.push_back(figures.heap.id);
    peak->bytes = std::max(peak->bytes, figures.peak_requested);
  }

  if (std::ranges::any_of(peaks, [](const DevicePeak& peak) { return peak.heaps.size() > 1; })) {
    find_joint_peaks(history, peaks);
  } else {
    for (DevicePeak& peak : peaks) peak.recorded = history.peak(peak.heaps.front());
  }
  for (DevicePeak& peak : peaks) peak.bytes = std::max(peak.bytes, peak.recorded.requested);
  std::ranges::stable_sort(peaks, std::greater{}, &DevicePeak::bytes);
  return peaks;
}

std::vector<ModuleShare> module_shares(const HeapModel& model, std::span<const HeapId> heaps) {
  std::map<TextId, ModuleShare> by_module;
  for (const Holding& holding : holdings_in(model, heaps)) {
    const Origin& origin = model.origin(holding.origin);
    if (origin.module == TextId{}) continue;
    ModuleShare& share = by_module[origin.module];
    add_to(share.bytes, holding.bytes);
    add_to(share.categories[static_cast<std::size_t>(origin.category)], holding.bytes);
  }
  std::vector<ModuleShare> shares;
  shares.reserve(by_module.size());
  for (auto& [name, share] : by_module)
    shares.emplace_back(std::move(share)).module = model.text(name).substr(0, Label::max_bytes);
  std::ranges::stable_sort(shares, std::greater{}, &ModuleShare::bytes);
  return shares;
}

std::optional<std::uint64_t> step_in_progress(const HeapModel& then, const HeapModel& latest) {
  return then.steps() < latest.steps() ? std::optional{then.steps() + 1} : std::nullopt;
}

std::vector<OwnedPeak> owned_peaks(const History& history, const Summary& summary) {
  std::vector<OwnedPeak> peaks;
  for (const DevicePeak& peak : device_peaks(history, *summary.end)) {
    const std::uint64_t earlier =
        peak.heaps.size() > 1 ? sum_of_peaks(*history.at(history.extent().begin), peak.heaps) : 0;
    const auto then = history.at(peak.recorded.time);
    OwnedPeak& owned = peaks.emplace_back(OwnedPeak{peak, owners_in(*then, peak.heaps), earlier});
    owned.step = step_in_progress(*then, *summary.end);
    break_down(owned, *then, summary);
  }
  return peaks;
}

}  // namespace tidemark::recording
