#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidemark/call.hpp"

#include "storage/encoding.hpp"
#include "storage/record.hpp"

namespace tidemark {
namespace {

using detail::Trailer;

const Call deserialize_call{"deserialize", CallKind::api};

/// The root's offset and the identifier.
constexpr std::size_t header_bytes = 8;

/// The checks go from the outside in, so that the first to fail is the cause.
const schema::Record& verify(std::span<const std::byte> bytes) {
  if (bytes.size() < header_bytes + sizeof(Trailer)) {
    throw InvalidInput{fmt::format("the record is truncated: it has only {} bytes", bytes.size())};
  }
  if (!schema::RecordBufferHasIdentifier(bytes.data())) throw InvalidInput{"this is not a Tidemark buffer record"};

  const Trailer found = Trailer::found_in(bytes);
  const Trailer right = Trailer::right_for(bytes);
  if (found.length != right.length) throw InvalidInput{"the record is truncated, or its end was altered or added to"};
  if (found.checksum != right.checksum) throw InvalidInput{"the record was altered: its checksum does not match"};

  flatbuffers::Verifier verifier{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size() - sizeof(Trailer)};
  if (!schema::VerifyRecordBuffer(verifier)) throw InvalidInput{"the record is not a well-formed FlatBuffer"};

  const schema::Record& record = *schema::GetRecord(bytes.data());
  if (record.version() == 0) throw InvalidInput{"the record has no version"};
  if (record.version() > detail::record_version) {
    throw InvalidInput{fmt::format(
        "the record has version {} of the format, and this Tidemark reads up to version {}: use a newer one",
        record.version(), detail::record_version)};
  }
  return record;
}

/// As bytes, because the verifier does not check that the elements of a vector are aligned.
template <class T>
std::span<const std::byte> bytes_of(const flatbuffers::Vector<T>& vector) {
  return std::as_bytes(std::span{vector.Data(), vector.size() * sizeof(T)});
}

AnyBuffer make_buffer(const RuntimeRef& runtime, ElementType type, std::span<const std::byte> bytes,
                      const LoadOptions& options) {
  if (bytes.size() % element_size(type) != 0) {
    throw InvalidInput{fmt::format("{} bytes are not a whole number of {} elements", bytes.size(), to_string(type))};
  }
  detail::require_valid_elements(type, bytes);
  const AnyBuffer buffer = runtime.buffer(type, bytes.size() / element_size(type), options.buffer);
  std::ranges::copy(bytes, buffer.overwrite_bytes(host).data());
  return buffer;
}

std::optional<Stored::Shape> shape_of(const schema::Record& record) {
  if (record.extents() == nullptr && record.strides() == nullptr) return std::nullopt;
  if (record.extents() == nullptr || record.strides() == nullptr) {
    throw InvalidInput{"the record has only one of a tensor's extents and strides"};
  }
  const auto values = [](const flatbuffers::Vector<std::int64_t>& field) {
    std::vector<std::int64_t> copy(field.size());
    std::ranges::copy(bytes_of(field), std::as_writable_bytes(std::span{copy}).begin());
    return copy;
  };
  return Stored::Shape{values(*record.extents()), values(*record.strides())};
}

Stored read(const RuntimeRef& runtime, const schema::Record& record, const LoadOptions& options) {
  const auto type = static_cast<ElementType>(record.type());
  const std::size_t size = record.size();
  const auto data = bytes_of(*record.data());
  const auto* offsets = record.string_offsets();

  if (size > options.max_bytes / element_size(type)) {
    throw InvalidInput{fmt::format(
        "the record expands to {} {} elements, which is over the limit of {} bytes (LoadOptions::max_bytes)",
        format_count(size), to_string(type), format_count(options.max_bytes))};
  }
  if (offsets != nullptr && (type != ElementType::utf8 || record.codec().has_value())) {
    throw InvalidInput{"the record has string offsets, but its data is not plain utf8"};
  }

  if (const auto stored_codec = record.codec()) {
    const auto codec = static_cast<Codec>(*stored_codec);
    return CompressedBuffer{codec, type, size, make_buffer(runtime, detail::payload_type(codec), data, options)};
  }
  if (data.size() != size * element_size(type)) {
    throw InvalidInput{fmt::format("the record has {} bytes for {} {} elements", data.size(), size, to_string(type))};
  }
  const AnyBuffer buffer = make_buffer(runtime, type, data, options);
  if (offsets == nullptr) return {buffer, shape_of(record)};
  return StringBuffer{make_buffer(runtime, ElementType::u64, bytes_of(*offsets), options).as<std::uint64_t>(),
                      buffer.as<char8_t>()};
}

template <class Kind>
Kind expect(const Stored::Value& value) {
  if (const Kind* held = std::get_if<Kind>(&value)) return *held;
  constexpr std::array kinds{"a plain buffer", "a string buffer", "a compressed buffer"};
  throw InvalidInput{fmt::format("the record holds another kind of buffer: it is {}", kinds[value.index()])};
}

}  // namespace

AnyBuffer Stored::buffer() const { return expect<AnyBuffer>(value_); }
StringBuffer Stored::strings() const { return expect<StringBuffer>(value_); }
CompressedBuffer Stored::compressed() const { return expect<CompressedBuffer>(value_); }

void detail::require_readable_size(std::size_t bytes, const LoadOptions& options) {
  if (bytes > max_record_bytes) {
    throw InvalidInput{
        fmt::format("{} is too large for a record: a FlatBuffer is limited to 2 GiB", format_size(bytes))};
  }
  if (bytes > options.max_bytes) {
    throw InvalidInput{fmt::format("the record has {} bytes, which is over the limit of {} (LoadOptions::max_bytes)",
                                   format_count(bytes), format_count(options.max_bytes))};
  }
}

Stored deserialize(const RuntimeRef& runtime, std::span<const std::byte> record, const LoadOptions& options) {
  const CallScope scope{deserialize_call};
  detail::require_readable_size(record.size(), options);
  // FlatBuffers reads its fields in place, so they must be aligned.
  std::vector<std::byte> aligned;
  if (reinterpret_cast<std::uintptr_t>(record.data()) % alignof(std::uint64_t) != 0) {
    aligned.assign(record.begin(), record.end());
    record = aligned;
  }
  return read(runtime, verify(record), options);
}

}  // namespace tidemark
