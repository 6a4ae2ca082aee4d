#include <array>
#include <memory>
#include <new>
#include <string>
#include <utility>
#include <variant>

#include <zstd.h>
#include <zstd_errors.h>

#include "tidemark/error.hpp"
#include "tidemark/recording/format.hpp"

#include "format/field_reader.hpp"
#include "format/framing.hpp"

namespace tidemark::recording {
namespace {

constexpr const char* unknown_sort = "an event is of no known sort";

template <std::size_t Number>
void read_body(FieldReader& reader, Event::Body& body, bool is_long) {
  if constexpr (HasLaterFields<std::variant_alternative_t<Number, Event::Body>, FieldReader>) {
    auto& fresh = body.emplace<Number>();
    fields(fresh, reader);
    if (is_long) later_fields(fresh, reader);
  } else {
    if (is_long) malformed(unknown_sort);
    // Every field is overwritten, so the last event will do if it is of the same sort.
    auto* const same = std::get_if<Number>(&body);
    fields(same != nullptr ? *same : body.emplace<Number>(), reader);
  }
}

constexpr auto body_readers = []<std::size_t... Numbers>(std::index_sequence<Numbers...>) {
  return std::array{&read_body<Numbers>...};
}(std::make_index_sequence<std::variant_size_v<Event::Body>>{});

std::string expand(std::string_view payload, std::size_t plain_bytes) {
  std::string plain(plain_bytes, '\0');
  const std::size_t size = ZSTD_decompress(plain.data(), plain.size(), payload.data(), payload.size());
  if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation) throw std::bad_alloc{};
  if (size != plain_bytes) malformed("it does not expand to its stated size");
  return plain;
}

}  // namespace

void malformed(const char* why) { throw InvalidInput{std::string{"a chunk is malformed: "} + why}; }

void decode(const Chunk& chunk, const std::function<void(const Event&)>& visit) {
  const std::optional<ChunkHeader> header = read_header(chunk.bytes);
  if (!header) malformed("it has no sound header");
  const std::string plain = expand(std::string_view{chunk.bytes}.substr(payload_offset), header->plain_bytes);

  FieldReader reader{plain};
  Event event{.time = Time{std::int64_t{header->first}}};
  for (std::size_t index = 0; index < header->event_count; ++index) {
    const std::uint64_t number = reader.number_up_to((2 * with_later_fields) - 1, unknown_sort);
    if (number % with_later_fields >= body_readers.size()) malformed(unknown_sort);
    const std::uint64_t delay = reader.wide_number();
    if (std::cmp_greater(delay, header->last - event.time.count())) malformed("an event is later than its chunk");
    event.time += Time{delay};
    body_readers[number % with_later_fields](reader, event.body, number >= with_later_fields);
    visit(event);
  }
  if (!reader.at_end()) malformed("bytes follow its last event");
}

}  // namespace tidemark::recording
