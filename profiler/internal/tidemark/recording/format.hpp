#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/recording/event.hpp"

// The bytes of a recording, which are also those of a live socket: a header, and then chunks that each decode alone.
namespace tidemark::recording {

inline constexpr std::uint32_t format_version = 2;
inline constexpr std::size_t max_chunk_events = 16'384;
/// Before compression and after. No single event may be larger either.
inline constexpr std::size_t max_chunk_bytes = std::size_t{4} << 20;

/// A stream opens with a checkpoint: HeapModel::describe's events, in as many chunks as they need. A later one only
/// repeats what the events before it have said, so a reader may start at any and pass over the rest.
enum class ChunkKind : std::uint8_t { events, checkpoint_start, checkpoint_rest };

/// Compressed and checksummed.
struct Chunk {
  ChunkKind kind{};
  std::uint32_t event_count = 0;
  Time first{};
  Time last{};
  std::string bytes;  ///< all of it, as it is stored
  /// How many chunks of the kind `events` its writer had made before it. Checkpoints do not count, so one may be given
  /// to some readers and not to others. By this a reader knows that chunks are missing, and needs the next checkpoint.
  std::uint64_t sequence = 0;
  std::uint32_t part = 0;  ///< its place in a checkpoint, from 0
  bool closes = false;     ///< whether it is a checkpoint's last
};

/// The rule that keeps seeking quick, and checkpoints to a fifth of a stream. Both arguments count events.
constexpr bool checkpoint_due(std::uint64_t since_last, std::uint64_t size_of_last) noexcept {
  return since_last >= std::max<std::uint64_t>(250'000, 4 * size_of_last);
}

/// What comes before the first chunk.
TIDEMARK_API std::string_view stream_header();

/// Packs events into chunks, and passes on each as it fills. All the chunks that one reader gets, checkpoints too, must
/// come from one writer, and an event that the reader is to miss must still be added: see Chunk::sequence.
class TIDEMARK_API ChunkWriter {
 public:
  explicit ChunkWriter(std::function<void(Chunk)> deliver);
  ChunkWriter(const ChunkWriter&) = delete;
  ChunkWriter& operator=(const ChunkWriter&) = delete;
  ~ChunkWriter();

  /// Throws InvalidInput, and adds nothing, if the event is past a limit. A time that would fall is held level.
  void add(const Event& event);
  /// Passes on what it holds, if anything. Within a checkpoint it does nothing.
  void flush();
  /// What is added between these two is one checkpoint. Both flush.
  void begin_checkpoint();
  void end_checkpoint();
  /// Flushes, and returns a chunk with an Ended for a reader that leaves. It is not passed on, and others do not miss
  /// it.
  Chunk final_chunk(Time time);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Finds the chunks in bytes that arrive in pieces of any size, and need not be trusted.
class TIDEMARK_API ChunkReader {
 public:
  ChunkReader();
  ChunkReader(const ChunkReader&) = delete;
  ChunkReader& operator=(const ChunkReader&) = delete;
  ~ChunkReader();

  void feed(std::string_view bytes);
  /// Nothing until more is fed. Throws InvalidInput, with the cause, for what is not a recording, is of a newer version
  /// or is damaged. After a damaged chunk, the next call goes on from the next sound one; after a wrong stream
  /// header, it gives nothing more.
  std::optional<Chunk> next();
  /// Whether part of a header or a chunk is waiting for its rest.
  bool has_remainder() const noexcept;
  /// How many of the bytes it is done with. A chunk that `next` has just given ends there.
  std::uint64_t position() const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Throws InvalidInput if the chunk is malformed, having visited the events before the fault.
TIDEMARK_API void decode(const Chunk& chunk, const std::function<void(const Event&)>& visit);

}  // namespace tidemark::recording
