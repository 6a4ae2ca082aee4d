#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/compressed_buffer.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/runtime_ref.hpp"
#include "tidemark/string_buffer.hpp"

// Buffers as records, in the format of record.fbs. Writing one reads the buffer on the host, and so waits for it.
namespace tidemark {

/// The most that a FlatBuffer can address.
inline constexpr std::size_t max_record_bytes = 2_GiB - 1;

/// What a record holds. Each kind of buffer converts to it. A later release may add kinds to Value.
class TIDEMARK_API Stored {
 public:
  using Value = std::variant<AnyBuffer, StringBuffer, CompressedBuffer>;

  /// How a tensor lies over a plain buffer. Strides count elements. Whoever makes a tensor of it checks that it fits.
  struct Shape {
    std::vector<std::int64_t> extents;
    std::vector<std::int64_t> strides;
  };

  Stored(const AnyBuffer& buffer, std::optional<Shape> shape = {}) : value_{buffer}, shape_{std::move(shape)} {}
  Stored(const StringBuffer& strings) : value_{strings} {}
  Stored(const CompressedBuffer& compressed) : value_{compressed} {}

  const Value& value() const noexcept { return value_; }
  const std::optional<Shape>& shape() const noexcept { return shape_; }

  // Each throws InvalidInput, saying what is held, if that is another kind.
  AnyBuffer buffer() const;
  StringBuffer strings() const;
  CompressedBuffer compressed() const;

 private:
  Value value_;
  std::optional<Shape> shape_;
};

struct LoadOptions {
  /// The largest record to accept, and the most that a compressed buffer in it may expand to.
  std::size_t max_bytes = 2_GiB;
  /// For the buffers that are made.
  BufferOptions buffer;
};

/// Of a view, only its own elements are written. Throws InvalidInput, before it fetches them, if the record might not
/// fit in `room` bytes or in a FlatBuffer.
TIDEMARK_API std::vector<std::byte> serialize(const Stored& stored, std::size_t room = max_record_bytes);

/// Copies a record into new buffers. The bytes need not be trusted: InvalidInput gives the cause if they are truncated,
/// altered, malformed, over the limit or of a newer version.
TIDEMARK_API Stored deserialize(const RuntimeRef& runtime, std::span<const std::byte> record,
                                const LoadOptions& options = {.buffer = TIDEMARK_DETAIL_HERE});

/// As serialize, to a file. One that exists is replaced only when the new one is whole and on the disk. Throws
/// SystemError if that fails, and InvalidInput if the path is something other than a regular file.
TIDEMARK_API void save(const Stored& stored, const std::filesystem::path& path);

/// As deserialize, from a regular file. InvalidInput names it, also when it cannot be read.
TIDEMARK_API Stored load(const RuntimeRef& runtime, const std::filesystem::path& path,
                         const LoadOptions& options = {.buffer = TIDEMARK_DETAIL_HERE});

}  // namespace tidemark
