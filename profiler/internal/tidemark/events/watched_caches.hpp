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

/// A cache may get a segment from another allocator, as a MemPool of PyTorch's can. This says whether the memory at an
/// address is counted already, by the driver's heap or by a pool of Tidemark's. False unless the driver is watched.
TIDEMARK_API bool is_counted_elsewhere(const void* address) noexcept;
/// Whoever watches the driver gives the answer to that. Null withdraws it.
TIDEMARK_API void answer_with(bool (*is_counted)(const void* address) noexcept) noexcept;

}  // namespace tidemark::events::watched_caches
