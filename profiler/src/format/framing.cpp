#include "format/framing.hpp"

#include <array>
#include <cstring>
#include <string>
#include <utility>

#include <zlib.h>

namespace tidemark::recording {
namespace {

std::string_view bytes_of(const ChunkHeader& header) { return {reinterpret_cast<const char*>(&header), sizeof header}; }

std::uint32_t own_checksum(const ChunkHeader& header) {
  return checksum_of(bytes_of(header).substr(0, offsetof(ChunkHeader, checksum)));
}

bool within_limits(const ChunkHeader& header) {
  const bool placed = header.kind == ChunkKind::checkpoint_rest ? header.part != 0 : header.part == 0;
  const bool in_checkpoint = header.kind != ChunkKind::events;
  return header.kind <= ChunkKind::checkpoint_rest && placed && header.closes <= (in_checkpoint ? 1 : 0) &&
         header.event_count <= max_chunk_events && header.plain_bytes <= max_plain_bytes &&
         header.payload_bytes <= max_chunk_bytes - payload_offset && header.first >= 0 && header.first <= header.last &&
         header.last <= max_time.count();
}

}  // namespace

std::string_view stream_header() {
  static constexpr auto header = [] {
    std::array<char, stream_signature.size() + sizeof format_version> bytes{};
    std::ranges::copy(std::bit_cast<std::array<char, sizeof format_version>>(format_version),
                      std::ranges::copy(stream_signature, bytes.begin()).out);
    return bytes;
  }();
  return {header.data(), header.size()};
}

std::uint32_t checksum_of(std::string_view bytes) noexcept {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

Chunk frame(ChunkHeader header, std::string_view payload) {
  header.payload_bytes = static_cast<std::uint32_t>(payload.size());
  header.payload_checksum = checksum_of(payload);
  header.checksum = own_checksum(header);

  std::string bytes;
  bytes.reserve(payload_offset + payload.size());
  bytes.append(chunk_marker).append(bytes_of(header)).append(payload);
  return chunk_of(header, std::move(bytes));
}

std::optional<ChunkHeader> read_header(std::string_view bytes) noexcept {
  if (bytes.size() < payload_offset || !bytes.starts_with(chunk_marker)) return std::nullopt;
  ChunkHeader header;
  std::memcpy(&header, &bytes[chunk_marker.size()], sizeof header);
  if (header.checksum != own_checksum(header) || !within_limits(header)) return std::nullopt;
  return header;
}

Chunk chunk_of(const ChunkHeader& header, std::string bytes) {
  return {.kind = header.kind,
          .event_count = header.event_count,
          .first = Time{std::int64_t{header.first}},
          .last = Time{std::int64_t{header.last}},
          .bytes = std::move(bytes),
          .sequence = header.sequence,
          .part = header.part,
          .closes = header.closes != 0};
}

}  // namespace tidemark::recording
