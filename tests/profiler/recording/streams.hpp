#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tidemark/recording/format.hpp"
#include "tidemark/recording/heap_model.hpp"

namespace tidemark::test {

/// A chunk laid open by the rules in docs/internals/formats.md, and by none of the library's code.
struct OpenChunk {
  static constexpr std::size_t field_bytes = 32;

  explicit OpenChunk(const recording::Chunk& chunk);
  /// Compressed, with lengths and checksums that are right.
  std::string sealed() const;

  std::string fields;  ///< from `kind` to `part`
  std::string plain;
};

struct Found {
  std::vector<recording::Chunk> chunks;
  std::vector<std::string> errors;
  bool remainder = false;
};

/// What a ChunkReader makes of a stream that comes `piece` bytes at a time.
Found read_chunks(std::string_view stream, std::size_t piece = std::string_view::npos);

std::vector<recording::Chunk> pack(const std::vector<recording::Event>& events);
std::vector<recording::Event> unpack(const std::vector<recording::Chunk>& chunks);
std::string stream_of(const std::vector<recording::Chunk>& chunks);

/// All that a model knows, as bytes that are equal for equal states.
std::string state_of(const recording::HeapModel& model);

}  // namespace tidemark::test
