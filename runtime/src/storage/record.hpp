#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include <zlib.h>

#include "tidemark/record_generated.h"
#include "tidemark/serialization.hpp"

// What the writer and the reader of records agree on, beyond record.fbs.
namespace tidemark::detail {

inline constexpr std::uint32_t record_version = 1;

// Elements and the trailer are stored as they lie in memory, and enumerators by their number.
static_assert(std::endian::native == std::endian::little);
static_assert(static_cast<int>(schema::ElementType::utf8) == static_cast<int>(ElementType::utf8));
static_assert(static_cast<int>(schema::ElementType::MAX) + 1 == std::tuple_size_v<ElementTypes>);
static_assert(static_cast<int>(schema::Codec::bf16) == static_cast<int>(Codec::bf16));

/// The last bytes of a record. They lie outside the FlatBuffer, so that they cover its offsets and padding too.
struct Trailer {
  std::uint32_t length;
  std::uint32_t checksum;

  /// What `record` ends with, and what it should end with. It must be long enough.
  static Trailer found_in(std::span<const std::byte> record) {
    Trailer trailer{};
    std::memcpy(&trailer, record.last<sizeof trailer>().data(), sizeof trailer);
    return trailer;
  }
  static Trailer right_for(std::span<const std::byte> record) {
    const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(record.data()), record.size() - sizeof(Trailer));
    return {.length = static_cast<std::uint32_t>(record.size()), .checksum = static_cast<std::uint32_t>(crc)};
  }
};

/// Overwrites the last bytes with the right trailer.
inline void seal(std::span<std::byte> record) {
  const Trailer trailer = Trailer::right_for(record);
  std::memcpy(record.last<sizeof trailer>().data(), &trailer, sizeof trailer);
}

/// As serialize, without copying the result.
flatbuffers::DetachedBuffer write_record(const Stored& stored, std::size_t room);

/// Throws InvalidInput if a record of this size is too large to be read.
void require_readable_size(std::size_t bytes, const LoadOptions& options);

}  // namespace tidemark::detail
