#pragma once

#include <cstddef>

#include "tidemark/allocation.hpp"

#include "buffers/core.hpp"
#include "buffers/stream_state.hpp"

// The public calls `allocate` and `free`, with their scopes. A warm one runs in a single frame.
namespace tidemark::detail {

void* timed_allocate(Core& core, std::size_t bytes, const StreamState& stream, const AllocationOptions& options);
/// For a framework's stream. Null on a shortage.
void* timed_try_allocate(Allocator& allocator, std::size_t bytes, const StreamState& stream,
                         const AllocationOptions& options);
/// False, after a diagnostic, if it is no live block.
bool timed_free(Allocator& allocator, void* block) noexcept;
/// `use_on` and `free` as one call. If it throws, as for a block that is not live, nothing is freed.
void timed_free_on(Allocator& allocator, void* block, const StreamState& stream);

}  // namespace tidemark::detail
