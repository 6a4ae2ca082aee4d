#pragma once

#include <cstdint>
#include <functional>

#include "tidemark/api.hpp"

// The graph captures that are under way anywhere in the process, as far as CUPTI has told. An event for a whole context
// makes them all fail, and CUDA has no call that asks whether there is one. Thread-safe.
namespace tidemark::open_captures {

/// Comes before the capture begins, and waits for a call of `run_unless_any` that is under way.
TIDEMARK_API void add(std::uintptr_t stream);
/// Does nothing if the stream has none.
TIDEMARK_API void remove(std::uintptr_t stream);
/// For when no more ends will be told.
TIDEMARK_API void clear();

TIDEMARK_API bool any();
/// Returns false if there is a capture, and otherwise what `work` does. None begins meanwhile.
TIDEMARK_API bool run_unless_any(const std::function<bool()>& work);

}  // namespace tidemark::open_captures
