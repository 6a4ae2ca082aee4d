#pragma once

#include "tidemark/api.hpp"
#include "tidemark/label.hpp"

// Which of the driver's allocations of device memory go to a framework's cache that has a heap of its own. The driver's
// heap counts those under their library, but leaves them out of its blocks, totals and OOMs. Thread-safe.
namespace tidemark::events::watched_caches {

/// All that this library allocates from now on, such as "libc10_cuda", is for its cache.
TIDEMARK_API void add_library(Label library) noexcept;
/// For a framework whose library also allocates for other ends: says whether the calling thread is filling the cache.
TIDEMARK_API void set_filling(bool is_filling) noexcept;

/// Whether an allocation that `library` makes now, on this thread, is for a watched cache.
TIDEMARK_API bool is_for_cache(Label library) noexcept;

}  // namespace tidemark::events::watched_caches
