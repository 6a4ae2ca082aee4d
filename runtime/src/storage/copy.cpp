#include "tidemark/copy.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "tidemark/call.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"
#include "storage/encoding.hpp"

namespace tidemark {
namespace {

using detail::Internals;

const Call copy_call{"copy", CallKind::api};

/// What a buffer holds once it is decoded.
struct Elements {
  Elements(const AnyBuffer& plain) : type{plain.type()}, size{plain.size()} {}
  Elements(const CompressedBuffer& compressed)
      : type{compressed.descriptor().type}, size{compressed.descriptor().size} {}

  ElementType type;
  std::size_t size;
};

void require_match(Elements from, Elements to) {
  if (from.type == to.type && from.size == to.size) return;
  throw InvalidInput{fmt::format("cannot copy {} {} elements to {} {} elements: the {} differ", from.size,
                                 to_string(from.type), to.size, to_string(to.type),
                                 from.type != to.type ? "types" : "sizes")};
}

/// Only on the host may the ranges overlap.
void move_bytes(std::byte* to, const std::byte* from, std::size_t bytes, Place place) {
  if (const Stream* stream = place.stream()) {
    Internals::state(*stream).core->allocator.device().copy(to, from, bytes, stream->handle());
  } else {
    std::memmove(to, from, bytes);
  }
}

void copy_between(const AnyBuffer& from, const AnyBuffer& to, Place place) {
  if (from.size() == 0) return;
  // The source comes first: if it cannot be read, the destination has not been given up yet.
  const auto source = from.read_bytes(place);
  const auto target = to.overwrite_bytes(place);
  move_bytes(target.data(), source.data(), source.size(), place);
}

/// For two views of one buffer.
void copy_within(const AnyBuffer& from, const AnyBuffer& to, Place place) {
  const std::size_t distance = std::max(from.offset(), to.offset()) - std::min(from.offset(), to.offset());
  if (distance == 0 || from.size() == 0) return;
  if (distance < from.size() && place.stream() != nullptr) {
    const AnyBuffer staged = from.like({.label = "overlapping copy", .in_workspace = false});
    copy_between(from, staged, place);
    copy_between(staged, to, place);
    return;
  }
  // One access serves both, since a read and a write of the same buffer exclude each other.
  const auto whole = Internals::buffer(Internals::state(to)).write_bytes(place);
  const auto start = [&](const AnyBuffer& view) { return whole.data() + view.offset() * element_size(view.type()); };
  move_bytes(start(to), start(from), from.size_bytes(), place);
}

BufferOptions options_to_replace(const AnyBuffer& payload) {
  const detail::BufferState& old = *Internals::state(payload);
  return {.label = old.label(), .in_workspace = false, .where = old.where()};
}

void encode_into(const AnyBuffer& from, CompressedBuffer& to) {
  to = detail::compress_beside(to.payload(), from, to.descriptor().codec, options_to_replace(to.payload()));
}

}  // namespace

void copy(const AnyBuffer& from, const AnyBuffer& to, Place place) {
  const CallScope scope{copy_call};
  require_match(from, to);
  Internals::state(from) == Internals::state(to) ? copy_within(from, to, place) : copy_between(from, to, place);
}

void copy(const CompressedBuffer& from, const AnyBuffer& to) {
  const CallScope scope{copy_call};
  require_match(from, to);
  // Decoded aside, because a damaged payload shows only part of the way through.
  copy_between(decompress(from, detail::scratch_options), to, host);
}

void copy(const AnyBuffer& from, CompressedBuffer& to) {
  const CallScope scope{copy_call};
  require_match(from, to);
  encode_into(from, to);
}

void copy(const CompressedBuffer& from, CompressedBuffer& to) {
  const CallScope scope{copy_call};
  require_match(from, to);
  const Compression descriptor = from.descriptor();
  if (descriptor.codec != to.descriptor().codec) {
    encode_into(decompress(from, detail::scratch_options), to);
    return;
  }
  const AnyBuffer source = from.payload();
  const AnyBuffer payload =
      detail::buffer_beside(to.payload(), source.type(), source.size(), options_to_replace(to.payload()));
  copy_between(source, payload, host);
  to = CompressedBuffer{descriptor.codec, descriptor.type, descriptor.size, payload};
}

}  // namespace tidemark
