#pragma once

#include "tidemark/read_limit.hpp"
#include "tidemark/recording/heap_model.hpp"

// What the tools would spend on a model, held against a ReadLimit. Both functions throw ReadLimitExceeded.
namespace tidemark::recording {

/// Counts the model and its copies. It is quick enough to call after every chunk.
void require_room_for_model(const HeapModel& model, const ReadLimit& limit);

/// Also counts the rows that reports and screens make of it, each with its own copy of an origin's texts. It takes time
/// in proportion to the blocks.
void require_room_for_rows(const HeapModel& model, const ReadLimit& limit);

}  // namespace tidemark::recording
