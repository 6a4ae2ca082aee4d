#pragma once

#include <functional>

#include "tidemark/recording/history.hpp"

namespace tidemark::recording {

using EventVisitor = std::function<void(const Event&, const HeapModel& before)>;
using HeapVisitor = std::function<void(Time, const HeapFigures&)>;

/// The heap that an event is about, or 0.
HeapId heap_of(const Event& event);

/// History::replay, which also gives `on_heap` a heap's figures after each event that is about it.
void replay_with_heaps(const History& history, const EventVisitor& on_event, const HeapVisitor& on_heap);

}  // namespace tidemark::recording
