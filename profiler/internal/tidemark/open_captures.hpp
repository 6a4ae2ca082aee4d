#pragma once

#include <cstdint>
#include <functional>

#include "tidemark/api.hpp"

// The graph captures that are under way anywhere in the process, whichever library has begun them. An event for a whole
// context makes them all fail, and CUDA has no call that asks whether there is one. Thread-safe.
namespace tidemark::open_captures {

/// From now on, the driver's own functions call `add` and `remove`. It does nothing if the driver is not loaded or is
/// followed already, and sends a diagnostic where code cannot be changed. Only builds with CUDA have it.
TIDEMARK_API void follow_driver() noexcept;
/// The same, given the loader's handle of the driver.
TIDEMARK_API void follow_driver(void* driver) noexcept;

/// Comes before the capture begins, and waits for any call of the last two that is under way.
TIDEMARK_API void add(std::uintptr_t stream);
/// Does nothing if the stream has none.
TIDEMARK_API void remove(std::uintptr_t stream);

/// It takes no lock.
TIDEMARK_API bool any();
/// Returns false if there is a capture, and otherwise what `work` does. None begins meanwhile.
TIDEMARK_API bool run_unless_any(const std::function<bool()>& work);
/// The same, for a capture that has been begun on one stream.
TIDEMARK_API bool run_unless_on(std::uintptr_t stream, const std::function<bool()>& work);

}  // namespace tidemark::open_captures
