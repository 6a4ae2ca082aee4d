#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "tidemark/call.hpp"

#include "storage/encoding.hpp"
#include "storage/record.hpp"

namespace tidemark {
namespace {

const Call serialize_call{"serialize", CallKind::api};

/// More than the table, the padding and the trailer ever take.
constexpr std::size_t overhead = 128;

struct Contents {
  ElementType type;
  std::size_t size;
  std::span<const std::byte> data;
  std::optional<Codec> codec;
  std::vector<std::uint64_t> string_offsets;
  std::optional<Stored::Shape> shape;
};

void require_room(std::size_t bytes, std::size_t room) {
  if (bytes + overhead <= room) return;
  throw InvalidInput{
      fmt::format("a record of {} does not fit: there is room for {} bytes, and a FlatBuffer is limited to 2 GiB; "
                  "write it as several views",
                  format_size(bytes + overhead), format_count(room))};
}

flatbuffers::DetachedBuffer build(const Contents& contents) {
  const auto& [type, size, data, codec, string_offsets, shape] = contents;
  flatbuffers::FlatBufferBuilder builder{data.size() + std::span{string_offsets}.size_bytes() + overhead};
  builder.Pad(sizeof(detail::Trailer));  // a builder works from the end

  builder.ForceVectorAlignment(data.size(), 1, alignof(std::uint64_t));
  const auto data_field = builder.CreateVector(reinterpret_cast<const std::uint8_t*>(data.data()), data.size());
  const auto offsets_field = string_offsets.empty() ? 0 : builder.CreateVector(string_offsets);
  const auto extents_field = shape ? builder.CreateVector(shape->extents) : 0;
  const auto strides_field = shape ? builder.CreateVector(shape->strides) : 0;

  schema::RecordBuilder fields{builder};
  fields.add_size(size);
  fields.add_data(data_field);
  fields.add_string_offsets(offsets_field);
  fields.add_extents(extents_field);
  fields.add_strides(strides_field);
  fields.add_version(detail::record_version);
  fields.add_type(static_cast<schema::ElementType>(type));
  if (codec) fields.add_codec(static_cast<schema::Codec>(*codec));
  schema::FinishRecordBuffer(builder, fields.Finish());

  flatbuffers::DetachedBuffer record = builder.Release();
  detail::seal(std::as_writable_bytes(std::span{record.data(), record.size()}));
  return record;
}

flatbuffers::DetachedBuffer write(const AnyBuffer& buffer, const std::optional<Stored::Shape>& shape,
                                  std::size_t room) {
  // Each of its vectors has a length, an offset and a place in the table too.
  const std::size_t shape_words = shape ? shape->extents.size() + shape->strides.size() + 4 : 0;
  require_room(buffer.size_bytes() + shape_words * sizeof(std::int64_t), room);
  const auto bytes = buffer.read_bytes(host);
  detail::require_valid_elements(buffer.type(), bytes);
  return build({.type = buffer.type(), .size = buffer.size(), .data = bytes, .shape = shape});
}

flatbuffers::DetachedBuffer write(const CompressedBuffer& compressed, std::size_t room) {
  const Compression descriptor = compressed.descriptor();
  require_room(descriptor.compressed_bytes, room);
  const auto payload = compressed.payload().read_bytes(host);
  return build({.type = descriptor.type, .size = descriptor.size, .data = payload, .codec = descriptor.codec});
}

flatbuffers::DetachedBuffer write(const StringBuffer& strings, std::size_t room) {
  // A view's share of the bytes is known only from its offsets. If those are nonsense, reading the strings says so.
  const auto offsets = strings.offsets().read(host);
  const std::size_t share = std::min(offsets[strings.size()] - offsets[0], strings.bytes().size());
  require_room(offsets.size_bytes() + share, room);

  const StringAccess access = strings.read(host);
  const std::string_view text = access.joined();
  Contents contents{.type = ElementType::utf8, .size = text.size(), .data = std::as_bytes(std::span{text})};
  contents.string_offsets.reserve(offsets.size());
  for (const std::uint64_t offset : offsets) contents.string_offsets.push_back(offset - offsets[0]);
  return build(contents);
}

}  // namespace

flatbuffers::DetachedBuffer detail::write_record(const Stored& stored, std::size_t room) {
  room = std::min(room, max_record_bytes);
  if (const auto* strings = std::get_if<StringBuffer>(&stored.value())) return write(*strings, room);
  if (const auto* compressed = std::get_if<CompressedBuffer>(&stored.value())) return write(*compressed, room);
  return write(stored.buffer(), stored.shape(), room);
}

std::vector<std::byte> serialize(const Stored& stored, std::size_t room) {
  const CallScope scope{serialize_call};
  const flatbuffers::DetachedBuffer record = detail::write_record(stored, room);
  const auto bytes = std::as_bytes(std::span{record.data(), record.size()});
  return {bytes.begin(), bytes.end()};
}

}  // namespace tidemark
