#pragma once

#include <cstddef>
#include <span>

#include "tidemark/compressed_buffer.hpp"

namespace tidemark::detail {

/// Options for a temporary buffer that stays on the host, and so should use neither pinned nor workspace memory.
inline constexpr BufferOptions scratch_options{.host_memory = MemoryKind::pageable, .in_workspace = false};

/// Throws InvalidInput for a codec that is no enumerator.
ElementType payload_type(Codec codec);

/// A new buffer on the runtime that `neighbour` is on.
AnyBuffer buffer_beside(const AnyBuffer& neighbour, ElementType type, std::size_t size, const BufferOptions& options);

/// As compress, with the payload made beside `neighbour`.
CompressedBuffer compress_beside(const AnyBuffer& neighbour, const AnyBuffer& plain, Codec codec,
                                 const BufferOptions& options);

/// Throws InvalidInput for a bool that is neither 0 nor 1, which C++ may not even read. Other types have no such bits.
void require_valid_elements(ElementType type, std::span<const std::byte> bytes);

}  // namespace tidemark::detail
