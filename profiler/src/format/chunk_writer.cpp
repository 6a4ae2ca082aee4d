#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <variant>

#include <zstd.h>

#include "tidemark/error.hpp"
#include "tidemark/invariant.hpp"
#include "tidemark/recording/format.hpp"

#include "format/field_writer.hpp"
#include "format/framing.hpp"

namespace tidemark::recording {

static_assert(ZSTD_COMPRESSBOUND(max_plain_bytes) + payload_offset <= max_chunk_bytes);

struct ChunkWriter::State {
  /// The quickest level that still codes entropy, on which varints gain the most.
  static constexpr int compression_level = 1;

  /// False, with nothing changed, if the chunk has no room for it.
  bool try_add(const Event& event) {
    if (event_count == max_chunk_events) return false;
    return std::visit([&](const auto& body) { return try_add(event, body); }, event.body);
  }

  /// As one piece of code, in which the writer stays in registers. The recorder has to outrun a thread that allocates.
  template <class Body>
  [[gnu::flatten]] bool try_add(const Event& event, const Body& body) {
    constexpr bool is_long = HasLaterFields<const Body, FieldWriter>;
    const Time time = std::max(event.time, last);
    FieldWriter writer{room, plain_bytes, last_address};
    writer(event.body.index() + (is_long ? with_later_fields : 0),
           static_cast<std::uint64_t>(event_count == 0 ? 0 : (time - last).count()));
    fields(body, writer);
    if constexpr (is_long) later_fields(body, writer);
    if (writer.used() > max_plain_bytes) return false;
    plain_bytes = writer.used();
    if (event_count++ == 0) first = time;
    last = time;
    last_address = writer.last_address();
    return true;
  }

  std::string_view compress() {
    compressed.resize(ZSTD_compressBound(plain_bytes));
    const std::size_t size = ZSTD_compressCCtx(zstd.get(), compressed.data(), compressed.size(), room.data(),
                                               plain_bytes, compression_level);
    if (ZSTD_isError(size) != 0) throw SystemError{std::string{"zstd cannot compress: "} + ZSTD_getErrorName(size)};
    return {compressed.data(), size};
  }

  Chunk take_chunk(bool closes) {
    Chunk chunk = frame({.kind = kind,
                         .closes = static_cast<std::uint8_t>(closes),
                         .event_count = static_cast<std::uint16_t>(event_count),
                         .sequence = sequence,
                         .first = first.count(),
                         .last = last.count(),
                         .part = part,
                         .plain_bytes = static_cast<std::uint32_t>(plain_bytes)},
                        compress());
    plain_bytes = 0;
    event_count = 0;
    last_address = 0;
    first = last;
    return chunk;
  }

  /// The writer has moved on before `deliver` runs, so a chunk that it throws for is simply missing.
  void pass_on(bool closes) {
    Chunk chunk = take_chunk(closes);
    if (kind == ChunkKind::events) {
      ++sequence;
    } else {
      kind = closes ? ChunkKind::events : ChunkKind::checkpoint_rest;
      part = closes ? 0 : part + 1;
    }
    deliver(std::move(chunk));
  }

  std::function<void(Chunk)> deliver;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string compressed;

  // The chunk that is being filled.
  ChunkKind kind = ChunkKind::events;
  std::uint64_t sequence = 0;
  std::uint32_t part = 0;
  std::size_t event_count = 0;
  Time first{};
  Time last{};
  std::uint64_t last_address = 0;
  std::string room;  ///< the plain bytes are at its start
  std::size_t plain_bytes = 0;
};

ChunkWriter::ChunkWriter(std::function<void(Chunk)> deliver) : state_{std::make_unique<State>()} {
  if (!state_->zstd) throw std::bad_alloc{};
  state_->deliver = std::move(deliver);
}

ChunkWriter::~ChunkWriter() = default;

void ChunkWriter::add(const Event& event) {
  if (event.time > max_time) throw InvalidInput{"an event's time is out of range"};
  while (!state_->try_add(event)) {
    if (state_->event_count == 0) throw InvalidInput{"an event is larger than a chunk may be"};
    state_->pass_on(false);
  }
}

void ChunkWriter::flush() {
  if (state_->kind == ChunkKind::events && state_->event_count != 0) state_->pass_on(false);
}

void ChunkWriter::begin_checkpoint() {
  invariant(state_->kind == ChunkKind::events, "checkpoints do not nest");
  flush();
  state_->kind = ChunkKind::checkpoint_start;
}

void ChunkWriter::end_checkpoint() {
  invariant(state_->kind != ChunkKind::events, "a checkpoint begins before it ends");
  state_->pass_on(true);
}

Chunk ChunkWriter::final_chunk(Time time) {
  invariant(state_->kind == ChunkKind::events, "a stream does not end within a checkpoint");
  flush();
  add({time, Ended{}});
  return state_->take_chunk(false);
}

}  // namespace tidemark::recording
