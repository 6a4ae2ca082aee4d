#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "tidemark/recording/format.hpp"

// The fixed parts of a stream, as docs/internals/formats.md lays them out.
namespace tidemark::recording {

static_assert(std::endian::native == std::endian::little, "headers are copied as they lie in memory");

/// A stream's header is this, and then its version in four bytes.
inline constexpr std::string_view stream_signature = "\x89TIDEMARK\r\n\x1a";
inline constexpr std::string_view chunk_marker = "\xF5TMC";

/// What follows a chunk's marker. It has a checksum of its own, so that no reader waits for a damaged length.
struct [[gnu::packed]] ChunkHeader {
  ChunkKind kind{};
  std::uint8_t closes = 0;
  std::uint16_t event_count = 0;
  std::uint64_t sequence = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::uint32_t part = 0;
  std::uint32_t plain_bytes = 0;
  std::uint32_t payload_bytes = 0;
  std::uint32_t payload_checksum = 0;
  std::uint32_t checksum = 0;  ///< of the fields above
};
static_assert(std::has_unique_object_representations_v<ChunkHeader>);

inline constexpr std::size_t payload_offset = chunk_marker.size() + sizeof(ChunkHeader);
/// Leaves room for the header, and for what zstd adds to bytes that it cannot shorten.
inline constexpr std::size_t max_plain_bytes = max_chunk_bytes - (std::size_t{32} << 10);

std::uint32_t checksum_of(std::string_view bytes) noexcept;

/// Fills in the header's `payload_bytes` and checksums.
Chunk frame(ChunkHeader header, std::string_view payload);
/// Nothing unless `bytes` begin with a marker and a whole header that is sound and within the limits.
std::optional<ChunkHeader> read_header(std::string_view bytes) noexcept;
Chunk chunk_of(const ChunkHeader& header, std::string bytes);

}  // namespace tidemark::recording
