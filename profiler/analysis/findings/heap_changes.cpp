#include "analysis/findings/heap_changes.hpp"

namespace tidemark::recording {

HeapId heap_of(const Event& event) {
  const auto heap = [](const auto& body) {
    if constexpr (requires { body.heap; }) return body.heap;
    if constexpr (requires { body.block; }) return body.block.heap;
    return HeapId{};
  };
  return std::visit(heap, event.body);
}

void replay_with_heaps(const History& history, const EventVisitor& on_event, const HeapVisitor& on_heap) {
  // An event's effect is first seen in the state before the next.
  HeapId touched{};
  Time touched_at{};
  const auto pass_on = [&](const HeapModel& model) {
    const auto number = static_cast<std::size_t>(touched);
    if (number > 0 && number <= model.heaps().size()) on_heap(touched_at, model.heaps()[number - 1]);
  };
  history.replay([&](const Event& event, const HeapModel& before) {
    pass_on(before);
    on_event(event, before);
    touched = heap_of(event);
    touched_at = event.time;
  });
  if (touched != HeapId{}) pass_on(*history.at(touched_at));
}

}  // namespace tidemark::recording
