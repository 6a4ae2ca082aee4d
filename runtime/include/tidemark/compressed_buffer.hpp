#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"

// Codecs run on the host, so the calls here wait for whatever last wrote the buffer that they read.
namespace tidemark {

enum class Codec : std::uint8_t {
  zstd,  ///< lossless, for any type
  f16,   ///< narrows f64 or f32 to the nearest Half; magnitudes of 65,520 and more become infinite
  bf16,  ///< narrows f64 or f32 to the nearest BFloat16
};

/// The enumerator's name. Throws InvalidInput for a value that is no enumerator.
TIDEMARK_API std::string_view to_string(Codec codec);

/// The descriptor of a compressed buffer.
struct Compression {
  Codec codec{};
  bool lossy = false;
  ElementType type{};    ///< of the original
  std::size_t size = 0;  ///< of the original, in elements
  std::size_t original_bytes = 0;
  std::size_t compressed_bytes = 0;

  bool operator==(const Compression&) const = default;
};

/// Encoded elements, and what it takes to decode them. Copies share the payload until `copy` gives one a new payload.
class TIDEMARK_API CompressedBuffer {
 public:
  /// Shares a payload that is already encoded. Throws InvalidInput unless it claims to hold `size` elements of `type`.
  CompressedBuffer(Codec codec, ElementType type, std::size_t size, const AnyBuffer& payload);

  Compression descriptor() const noexcept { return descriptor_; }
  /// A mirrored buffer: one zstd frame as u8, or the narrowed elements, which a kernel can use as they are.
  AnyBuffer payload() const { return payload_; }

 private:
  Compression descriptor_;
  AnyBuffer payload_;
};

/// The payload is made with `options`, on the same runtime. Throws InvalidInput if the codec does not take the type.
TIDEMARK_API CompressedBuffer compress(const AnyBuffer& plain, Codec codec,
                                       const BufferOptions& options = TIDEMARK_DETAIL_HERE);

/// A new buffer of the original type and size. Throws InvalidInput if the payload does not decode to that.
TIDEMARK_API AnyBuffer decompress(const CompressedBuffer& compressed,
                                  const BufferOptions& options = TIDEMARK_DETAIL_HERE);

}  // namespace tidemark
