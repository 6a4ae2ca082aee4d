#include "compute/outline.hpp"

#include <algorithm>

#include "compute/words.hpp"

namespace tidemark::viewer {

Outline outline_of(const History& history, std::uint64_t revision, HeapId heap) {
  constexpr std::size_t strip_steps = 400;

  Outline outline{.revision = revision, .heap_name = "no heap"};
  outline.latest = history.latest();
  const HeapModel& model = *outline.latest;
  // The history may have grown since that model was taken.
  outline.extent = {std::min(history.extent().begin, model.time()), model.time()};
  outline.gaps = history.gaps();
  outline.events = history.event_count();
  outline.command = without_folders(model.process().command);
  outline.heap = heap == HeapId{} ? recording::main_heap(model) : heap;

  for (const recording::OomEvent& refusal : model.oom_events()) {
    if (refusal.what.heap == outline.heap) outline.refusals.push_back(refusal.time);
  }
  for (const recording::HeapFigures& figures : model.heaps()) {
    const HeapId id = figures.heap.id;
    const bool refused = std::ranges::any_of(model.oom_events(), [id](const auto& one) { return one.what.heap == id; });
    if (id != outline.heap && figures.peak_requested == 0 && figures.peak_reserved == 0 && !refused) continue;
    outline.heaps.push_back({id, printable(recording::heap_name(model, id)), figures.peak_requested});
    if (id != outline.heap) continue;
    outline.heap_name = outline.heaps.back().name;
    outline.limit = figures.heap.limit;
  }
  if (outline.heap == HeapId{}) return outline;

  outline.peak = history.peak(outline.heap);
  const recording::MemoryCurve curve = history.memory(outline.heap, outline.extent, strip_steps);
  outline.labels = label_inks(curve);
  outline.states = stack_of(curve, outline.extent, StackBy::state, outline.labels);
  return outline;
}

}  // namespace tidemark::viewer
