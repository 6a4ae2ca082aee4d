#include "tidemark/compressed_buffer.hpp"

#include <algorithm>
#include <limits>

#include <fmt/format.h>
#include <zstd.h>

#include "tidemark/call.hpp"

#include "api/internals.hpp"
#include "buffers/buffer_state.hpp"
#include "storage/encoding.hpp"

namespace tidemark {
namespace {

const Call make_call{"make_compressed", CallKind::api};
const Call compress_call{"compress", CallKind::api};
const Call decompress_call{"decompress", CallKind::api};

void require_supported(Codec codec, ElementType type) {
  if (codec == Codec::zstd || type == ElementType::f64 || type == ElementType::f32) return;
  throw InvalidInput{fmt::format("the {} codec narrows f64 or f32, not {}", to_string(codec), to_string(type))};
}

/// Calls `action` with the two buffers of a narrowing conversion, each as its own element type.
template <class Action>
void with_types(const AnyBuffer& wide, const AnyBuffer& narrow, Action action) {
  const auto with_narrow = [&](const auto& typed) {
    narrow.type() == ElementType::f16 ? action(typed, narrow.as<Half>()) : action(typed, narrow.as<BFloat16>());
  };
  wide.type() == ElementType::f64 ? with_narrow(wide.as<double>()) : with_narrow(wide.as<float>());
}

AnyBuffer encode_narrow(const AnyBuffer& neighbour, const AnyBuffer& plain, Codec codec, const BufferOptions& options) {
  const AnyBuffer payload = detail::buffer_beside(neighbour, detail::payload_type(codec), plain.size(), options);
  with_types(plain, payload, []<class Narrow>(const auto& from, const Buffer<Narrow>& to) {
    const auto values = from.read(host);
    std::ranges::transform(values, to.overwrite(host).data(), Narrow::from);
  });
  return payload;
}

void decode_narrow(const AnyBuffer& payload, const AnyBuffer& plain) {
  with_types(plain, payload, []<class Narrow>(const auto& to, const Buffer<Narrow>& from) {
    const auto values = from.read(host);
    std::ranges::transform(values, to.overwrite(host).data(), &Narrow::to_float);
  });
}

AnyBuffer encode_zstd(const AnyBuffer& neighbour, const AnyBuffer& plain, const BufferOptions& options) {
  const auto bytes = plain.read_bytes(host);
  detail::require_valid_elements(plain.type(), bytes);

  // The worst case is reserved in pageable memory, where only the part that the frame reaches costs anything.
  const AnyBuffer scratch =
      detail::buffer_beside(neighbour, ElementType::u8, ZSTD_compressBound(bytes.size()), detail::scratch_options);
  const auto frame = scratch.overwrite_bytes(host);
  const std::size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) != 0) throw SystemError{fmt::format("zstd cannot compress: {}", ZSTD_getErrorName(size))};

  const AnyBuffer payload = scratch.view(0, size).like(options);
  std::copy_n(frame.data(), size, payload.overwrite_bytes(host).data());
  return payload;
}

void decode_zstd(const AnyBuffer& payload, const AnyBuffer& plain) {
  const auto frame = payload.read_bytes(host);
  const auto bytes = plain.overwrite_bytes(host);
  const std::size_t size = ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  if (ZSTD_isError(size) != 0)
    throw InvalidInput{fmt::format("the zstd payload is damaged: {}", ZSTD_getErrorName(size))};
  if (size != bytes.size())
    throw InvalidInput{fmt::format("the zstd payload holds {} bytes, not {}", size, bytes.size())};
  detail::require_valid_elements(plain.type(), bytes);
}

/// Whether the payload says that it holds what the descriptor does. Only decoding it can tell if that is true.
bool agrees(const AnyBuffer& payload, const Compression& descriptor) {
  if (payload.type() != detail::payload_type(descriptor.codec)) return false;
  if (descriptor.codec != Codec::zstd) return payload.size() == descriptor.size;
  const auto frame = payload.read_bytes(host);
  return ZSTD_getFrameContentSize(frame.data(), frame.size()) == descriptor.original_bytes;
}

}  // namespace

AnyBuffer detail::buffer_beside(const AnyBuffer& neighbour, ElementType type, std::size_t size,
                                const BufferOptions& options) {
  return Internals::buffer(BufferState::create(Internals::state(neighbour)->core(), type, size, options));
}

CompressedBuffer::CompressedBuffer(Codec codec, ElementType type, std::size_t size, const AnyBuffer& payload)
    : payload_{payload} {
  const CallScope scope{make_call};
  require_supported(codec, type);
  descriptor_ = {.codec = codec,
                 .lossy = codec != Codec::zstd,
                 .type = type,
                 .size = size,
                 .original_bytes = size * element_size(type),
                 .compressed_bytes = payload.size_bytes()};
  if (size > std::numeric_limits<std::ptrdiff_t>::max() / element_size(type) || !agrees(payload, descriptor_)) {
    throw InvalidInput{
        fmt::format("the payload is not the {} encoding of {} {} elements", to_string(codec), size, to_string(type))};
  }
}

CompressedBuffer detail::compress_beside(const AnyBuffer& neighbour, const AnyBuffer& plain, Codec codec,
                                         const BufferOptions& options) {
  const CallScope scope{compress_call};
  require_supported(codec, plain.type());
  return {
      codec, plain.type(), plain.size(),
      codec == Codec::zstd ? encode_zstd(neighbour, plain, options) : encode_narrow(neighbour, plain, codec, options)};
}

CompressedBuffer compress(const AnyBuffer& plain, Codec codec, const BufferOptions& options) {
  return detail::compress_beside(plain, plain, codec, options);
}

AnyBuffer decompress(const CompressedBuffer& compressed, const BufferOptions& options) {
  const CallScope scope{decompress_call};
  const Compression descriptor = compressed.descriptor();
  const AnyBuffer payload = compressed.payload();
  const AnyBuffer plain = detail::buffer_beside(payload, descriptor.type, descriptor.size, options);
  descriptor.codec == Codec::zstd ? decode_zstd(payload, plain) : decode_narrow(payload, plain);
  return plain;
}

}  // namespace tidemark
