#pragma once

#include <optional>

#include "tidemark/recording/heap_model.hpp"

// What an origin's Python stack says of its purpose, where different programs allocate in the very same pattern.
namespace tidemark::recording {

/// Whether it joins arrays, going by the user's line and the functions that this calls. Nothing if there is no text of
/// the line, and the functions do not say so.
std::optional<bool> concatenates(const HeapModel& model, OriginId origin);
/// The same, going by the user's line alone.
bool user_concatenates(const HeapModel& model, OriginId origin);
/// Whether the user's line builds a whole collection at once, as in `[empty(n) for _ in range(8)]`.
bool is_comprehension(const HeapModel& model, OriginId origin);
/// Whether the user's line calls a library's `generate`.
bool is_in_generate(const HeapModel& model, OriginId origin);
bool is_in_numba(const HeapModel& model, OriginId origin);

}  // namespace tidemark::recording
