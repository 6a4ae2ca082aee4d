#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/format.hpp"

#include "format/framing.hpp"

namespace tidemark::recording {

struct ChunkReader::State {
  enum class Phase : std::uint8_t { opening, reading, searching, refused };

  std::string_view rest() const { return std::string_view{buffer}.substr(used); }
  std::uint64_t position() const { return discarded + used; }

  [[noreturn]] void refuse(const std::string& why) {
    phase = Phase::refused;
    throw InvalidInput{why};
  }

  void read_stream_header() {
    if (!stream_signature.starts_with(rest().substr(0, stream_signature.size()))) {
      refuse("it is not a Tidemark recording");
    }
    if (rest().size() < stream_header().size()) return;

    std::uint32_t version = 0;
    std::memcpy(&version, &rest()[stream_signature.size()], sizeof version);
    if (version == 0) refuse("its header is damaged");
    if (version > format_version) {
      refuse(fmt::format("it is in format version {}, and this Tidemark reads up to version {}: use a newer Tidemark",
                         version, format_version));
    }
    used += stream_header().size();
    phase = Phase::reading;
  }

  /// Moves to the next marker, or to the last few bytes, in which one may be beginning.
  void seek_marker() {
    const std::size_t tail = std::min(rest().size(), chunk_marker.size() - 1);
    used += std::min(rest().find(chunk_marker), rest().size() - tail);
  }

  /// A stretch of damage is reported once, at its start.
  void pass_over(std::size_t bytes) {
    const std::uint64_t start = position();
    used += bytes;
    if (std::exchange(phase, Phase::searching) == Phase::reading) {
      throw InvalidInput{fmt::format("the chunk at byte {} is damaged", start)};
    }
  }

  /// If bytes were lost from a payload, the next chunk begins within its stated length, so that is searched. But no
  /// byte is searched twice, or nested headers could make the work quadratic.
  void pass_over_payload(std::size_t chunk_bytes) {
    if (position() < searched_until) {
      pass_over(chunk_bytes);
    } else {
      searched_until = position() + chunk_bytes;
      pass_over(payload_offset);
    }
  }

  std::optional<Chunk> read_chunk() {
    for (;;) {
      if (phase == Phase::searching) seek_marker();
      if (rest().size() < payload_offset) return std::nullopt;
      const std::optional<ChunkHeader> header = read_header(rest());
      if (!header) {
        pass_over(1);
        continue;
      }

      const std::size_t size = payload_offset + header->payload_bytes;
      if (rest().size() < size) return std::nullopt;
      const std::string_view bytes = rest().substr(0, size);
      if (checksum_of(bytes.substr(payload_offset)) == header->payload_checksum) {
        used += size;
        phase = Phase::reading;
        return chunk_of(*header, std::string{bytes});
      }
      pass_over_payload(size);
    }
  }

  Phase phase = Phase::opening;
  std::string buffer;
  std::size_t used = 0;         ///< of the buffer
  std::uint64_t discarded = 0;  ///< before the buffer
  std::uint64_t searched_until = 0;
};

ChunkReader::ChunkReader() : state_{std::make_unique<State>()} {}

ChunkReader::~ChunkReader() = default;

void ChunkReader::feed(std::string_view bytes) {
  State& state = *state_;
  if (state.phase == State::Phase::refused) return;
  state.buffer.erase(0, state.used);
  state.discarded += std::exchange(state.used, 0);
  state.buffer.append(bytes);
}

std::optional<Chunk> ChunkReader::next() {
  State& state = *state_;
  if (state.phase == State::Phase::opening) state.read_stream_header();
  if (state.phase == State::Phase::opening || state.phase == State::Phase::refused) return std::nullopt;
  return state.read_chunk();
}

bool ChunkReader::has_remainder() const noexcept { return state_->used != state_->buffer.size(); }

std::uint64_t ChunkReader::position() const noexcept { return state_->position(); }

}  // namespace tidemark::recording
