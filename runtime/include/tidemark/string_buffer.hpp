#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "tidemark/api.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/runtime_ref.hpp"

namespace tidemark {

/// An open access to strings on the host. The views that it gives last as long as it does.
class TIDEMARK_API StringAccess {
 public:
  std::size_t size() const noexcept { return offsets_.size() - 1; }
  std::string_view operator[](std::size_t index) const noexcept { return between(index, index + 1); }
  /// All the strings, end to end.
  std::string_view joined() const noexcept { return between(0, size()); }

 private:
  friend class StringBuffer;
  StringAccess(Access<const std::uint64_t> offsets, Access<const char> bytes);

  std::string_view between(std::size_t first, std::size_t last) const noexcept {
    return {bytes_.data() + offsets_[first], bytes_.data() + offsets_[last]};
  }

  Access<const std::uint64_t> offsets_;
  Access<const char> bytes_;
};

/// UTF-8 strings in two mirrored buffers: string i is the bytes from offsets[i] up to offsets[i + 1].
///
/// Copies and views share the buffers. Kernels use them like any others.
class TIDEMARK_API StringBuffer {
 public:
  /// Copies the strings in. Throws InvalidInput, naming the string and the byte, unless all are valid UTF-8.
  StringBuffer(const RuntimeRef& runtime, std::span<const std::string_view> strings,
               const BufferOptions& options = TIDEMARK_DETAIL_HERE);
  /// Shares buffers that are already filled, and checks them as `read` does.
  StringBuffer(const Buffer<std::uint64_t>& offsets, const Buffer<char8_t>& bytes);

  std::size_t size() const noexcept { return offsets_.size() - 1; }
  Buffer<std::uint64_t> offsets() const { return offsets_; }
  Buffer<char8_t> bytes() const { return bytes_; }

  /// Some of the strings: a view of the offsets, over the same bytes. Throws InvalidInput unless they lie within these.
  StringBuffer view(std::size_t first, std::size_t size) const;

  /// Checks every string, as a kernel may have written them. Throws InvalidInput for offsets that fall or that leave
  /// the bytes, and for invalid UTF-8.
  [[nodiscard]] StringAccess read(Host place) const;

 private:
  Buffer<std::uint64_t> offsets_;
  Buffer<char8_t> bytes_;
};

}  // namespace tidemark
