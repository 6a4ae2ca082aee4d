#pragma once

#include <functional>

#include "tidemark/recording/history.hpp"

namespace tidemark::command {

using EventVisitor = std::function<void(const recording::Event&, const recording::HeapModel& before)>;
using HeapVisitor = std::function<void(recording::Time, const recording::HeapFigures&)>;

/// The heap that an event is about, or 0.
recording::HeapId heap_of(const recording::Event& event);

/// History::replay, which also gives `on_heap` a heap's figures after each event that is about it.
void replay_with_heaps(const recording::History& history, const EventVisitor& on_event, const HeapVisitor& on_heap);

}  // namespace tidemark::command
