#pragma once

#include <cstddef>
#include <memory>
#include <source_location>

#include "tidemark/access.hpp"
#include "tidemark/allocation.hpp"
#include "tidemark/api.hpp"
#include "tidemark/buffer_info.hpp"
#include "tidemark/element.hpp"
#include "tidemark/label.hpp"
#include "tidemark/memory_stats.hpp"

namespace tidemark {

struct BufferOptions {
  Label label;
  /// Whether it starts as zeros. Otherwise reading it before anything was written is an error.
  bool zeroed = false;
  /// What the host side is made of: pinned, write_combined or pageable. With managed there is one copy for both sides.
  MemoryKind host_memory = MemoryKind::pinned;
  /// Whether it takes its memory from the workspace that this thread is in, if there is one.
  bool in_workspace = true;
  /// The line that recordings name, as for AllocationOptions.
  std::source_location where = std::source_location::current();
};

template <Element T>
class Buffer;

/// An array that is mirrored between the host and one device, and keeps itself coherent; or a view of part of one.
///
/// Copies and views share the array, and any thread may use them. Each side is allocated when first needed. When the
/// last of them goes, the memory returns as its last use finishes, and nothing blocks.
///
/// An access is ordered after every earlier one that it conflicts with, wherever that was. Only an access on the host
/// waits for the device. If a conflicting access is still open, it waits for another thread to close that, and throws
/// InvalidInput if that would be for ever. A failed access leaves the contents as they were.
class TIDEMARK_API AnyBuffer {
 public:
  // Not movable, so that there is no empty state to check for.
  AnyBuffer(const AnyBuffer&) = default;
  AnyBuffer& operator=(const AnyBuffer&) = default;
  ~AnyBuffer() = default;

  ElementType type() const noexcept { return type_; }
  std::size_t size() const noexcept { return size_; }
  std::size_t size_bytes() const noexcept { return size_ * element_size_; }
  /// Where this view starts in the whole array, in elements.
  std::size_t offset() const noexcept { return offset_; }
  BufferInfo info() const;

  /// Throws InvalidInput unless it lies within this view.
  AnyBuffer view(std::size_t offset, std::size_t size) const;
  /// A new buffer of this view's type and size, on the same runtime.
  AnyBuffer like(const BufferOptions& options = TIDEMARK_DETAIL_HERE) const;
  /// Throws InvalidInput unless the elements are of that type.
  template <Element T>
  Buffer<T> as() const;

  /// Each access fetches the contents if its side is stale. One on another runtime's stream moves the buffer there.
  Access<const std::byte> read_bytes(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::read, where).reinterpret<const std::byte>();
  }
  /// It also makes the other side stale.
  Access<std::byte> write_bytes(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::write, where);
  }
  /// Every element must be written, so it fetches only for a view that leaves part of the array out.
  Access<std::byte> overwrite_bytes(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::overwrite, where);
  }

  /// Starts making the host, or the stream's device, current. Neither the host nor the stream waits for the copy.
  void prefetch(Place place) const;
  /// The same, and gives up the other side's memory. Throws InvalidInput if that is pinned, constant or a workspace's.
  void relocate(Place place) const;
  Pin pin() const;
  /// Uploads the contents to the stream's device, once and for all: it is never spilled or moved, and writing throws.
  void freeze(const Stream& stream) const;

 private:
  friend struct detail::Internals;
  template <Element T>
  friend class Buffer;
  explicit AnyBuffer(std::shared_ptr<detail::BufferState> state);
  Access<std::byte> open(Place place, detail::Intent intent, std::source_location where) const;
  void require_type(ElementType type) const;

  std::shared_ptr<detail::BufferState> state_;
  ElementType type_;
  std::size_t element_size_;
  std::size_t offset_ = 0;
  std::size_t size_;
};

/// A buffer whose type is known at compile time.
template <Element T>
class Buffer : public AnyBuffer {
 public:
  Buffer view(std::size_t offset, std::size_t size) const { return Buffer{AnyBuffer::view(offset, size)}; }
  Buffer like(const BufferOptions& options = TIDEMARK_DETAIL_HERE) const { return Buffer{AnyBuffer::like(options)}; }

  // As read_bytes, write_bytes and overwrite_bytes.

  Access<const T> read(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::read, where).template reinterpret<const T>();
  }
  Access<T> write(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::write, where).template reinterpret<T>();
  }
  Access<T> overwrite(Place place, std::source_location where = std::source_location::current()) const {
    return open(place, detail::Intent::overwrite, where).template reinterpret<T>();
  }

 private:
  friend class AnyBuffer;
  explicit Buffer(const AnyBuffer& buffer) : AnyBuffer{buffer} {}
};

template <Element T>
Buffer<T> AnyBuffer::as() const {
  require_type(element_type_of<T>);
  return Buffer<T>{*this};
}

}  // namespace tidemark
