#include "profiler/recording/streams.hpp"

#include <utility>

#include <zlib.h>
#include <zstd.h>

#include "tidemark/error.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t chunk_header_bytes = 52;

void append_u32(std::string& bytes, std::uint64_t number) {
  for (int shift = 0; shift < 32; shift += 8) bytes += static_cast<char>(number >> shift);
}

std::uint64_t crc_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace

OpenChunk::OpenChunk(const recording::Chunk& chunk) : fields{chunk.bytes.substr(4, field_bytes)}, plain(1 << 16, '\0') {
  const std::string_view payload = std::string_view{chunk.bytes}.substr(chunk_header_bytes);
  const std::size_t size = ZSTD_decompress(plain.data(), plain.size(), payload.data(), payload.size());
  plain.resize(ZSTD_isError(size) != 0 ? 0 : size);
}

std::string OpenChunk::sealed() const {
  std::string payload(ZSTD_compressBound(plain.size()), '\0');
  payload.resize(ZSTD_compress(payload.data(), payload.size(), plain.data(), plain.size(), 1));
  std::string header = fields;
  append_u32(header, plain.size());
  append_u32(header, payload.size());
  append_u32(header, crc_of(payload));
  append_u32(header, crc_of(header));
  return "\xF5TMC" + header + payload;
}

Found read_chunks(std::string_view stream, std::size_t piece) {
  Found found;
  recording::ChunkReader reader;
  while (!stream.empty()) {
    const std::string_view bytes = stream.substr(0, piece);
    stream.remove_prefix(bytes.size());
    reader.feed(bytes);
    for (bool more = true; more;) {
      try {
        std::optional<recording::Chunk> chunk = reader.next();
        more = chunk.has_value();
        if (chunk) found.chunks.push_back(std::move(*chunk));
      } catch (const InvalidInput& error) {
        found.errors.emplace_back(error.what());
      }
    }
  }
  found.remainder = reader.has_remainder();
  return found;
}

std::vector<recording::Chunk> pack(const std::vector<recording::Event>& events) {
  std::vector<recording::Chunk> chunks;
  recording::ChunkWriter writer{[&](recording::Chunk chunk) { chunks.push_back(std::move(chunk)); }};
  for (const recording::Event& event : events) writer.add(event);
  writer.flush();
  return chunks;
}

std::vector<recording::Event> unpack(const std::vector<recording::Chunk>& chunks) {
  std::vector<recording::Event> events;
  for (const recording::Chunk& chunk : chunks) {
    decode(chunk, [&](const recording::Event& event) { events.push_back(event); });
  }
  return events;
}

std::string stream_of(const std::vector<recording::Chunk>& chunks) {
  std::string stream{recording::stream_header()};
  for (const recording::Chunk& chunk : chunks) stream += chunk.bytes;
  return stream;
}

std::string state_of(const recording::HeapModel& model) {
  std::vector<recording::Event> events;
  model.describe([&](const recording::Event& event) { events.push_back(event); });
  return stream_of(pack(events));
}

}  // namespace tidemark::test
