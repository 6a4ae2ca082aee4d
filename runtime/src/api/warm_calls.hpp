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

}  // namespace tidemark::detail
