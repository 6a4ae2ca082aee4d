#include "compute/history_info.hpp"

#include <algorithm>

#include "compute/format.hpp"

namespace tidemark::viewer {

HistoryInfo history_info(const History& history, std::uint64_t revision, HeapId heap) {
  constexpr std::size_t strip_steps = 400;

  HistoryInfo info{.revision = revision, .heap_name = "no heap"};
  info.latest = history.latest();
  const HeapModel& model = *info.latest;
  // The history may have grown since that model was taken.
  info.extent = {std::min(history.extent().begin, model.time()), model.time()};
  info.gaps = history.gaps();
  info.events = history.event_count();
  info.command = without_folders(model.process().command);
  info.heap = heap == HeapId{} ? recording::main_heap(model) : heap;

  for (const recording::OomEvent& oom : model.oom_events()) {
    if (oom.what.heap == info.heap) info.ooms.push_back(oom.time);
  }
  for (const recording::HeapFigures& figures : model.heaps()) {
    const HeapId id = figures.heap.id;
    const bool refused = std::ranges::any_of(model.oom_events(), [id](const auto& one) { return one.what.heap == id; });
    if (id != info.heap && figures.peak_requested == 0 && figures.peak_reserved == 0 && !refused) continue;
    info.heaps.push_back({id, printable(recording::heap_name(model, id)), figures.peak_requested});
    if (id == info.heap) info.heap_name = info.heaps.back().name;
  }
  if (info.heap == HeapId{}) return info;

  info.peak = history.peak(info.heap);
  const recording::MemoryCurve curve = history.memory(info.heap, info.extent, strip_steps);
  info.labels = label_key(curve);
  info.stacking = default_stacking(curve);
  info.states = stacked_curve(curve, info.extent, StackBy::state, info.labels);
  return info;
}

}  // namespace tidemark::viewer
