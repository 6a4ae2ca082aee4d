#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "tidemark/api.hpp"
#include "tidemark/buffer.hpp"
#include "tidemark/ops/layout.hpp"
#include "tidemark/runtime_ref.hpp"

namespace tidemark::ops {

namespace detail {
class ImportedMemory;
}

/// A buffer, an offset into it and a layout. Nothing here copies or moves elements: copies and views of a tensor share
/// them, and `const` is about the view, not about them.
///
/// An axis may be negative, and then counts from the last. Whatever does not fit throws InvalidInput.
class TIDEMARK_API Tensor {
 public:
  /// An f32 vector with no elements, which is also what a move leaves behind.
  Tensor() = default;
  /// The whole buffer as a vector.
  Tensor(const AnyBuffer& buffer);
  /// The whole buffer under these extents.
  Tensor(const AnyBuffer& buffer, const Dims& extents, Order order = Order::c);
  /// `offset` is that of element (0, 0, …).
  Tensor(const AnyBuffer& buffer, Index offset, const Layout& layout);

  /// Over memory that the caller owns, keeps alive and orders, with element (0, 0, …) at `data`. Each op checks its
  /// locality, unless those checks are off. An overlap with a tensor over a buffer is not noticed.
  static Tensor wrap(void* data, ElementType type, const Layout& layout);

  Tensor(const Tensor&) = default;
  Tensor& operator=(const Tensor&) = default;
  Tensor(Tensor&& other) noexcept;
  Tensor& operator=(Tensor&& other) noexcept;
  ~Tensor() = default;

  ElementType type() const noexcept { return type_; }
  const Layout& layout() const noexcept { return layout_; }
  const Dims& extents() const noexcept { return layout_.extents; }
  const Dims& strides() const noexcept { return layout_.strides; }
  Index extent(Index axis) const { return layout_.extents[layout_.position_of(axis)]; }
  std::size_t rank() const noexcept { return layout_.rank(); }
  Index size() const noexcept { return size_; }
  /// In C order.
  bool is_dense() const noexcept { return dense_; }

  /// Nothing if it wraps the caller's memory.
  const std::optional<AnyBuffer>& buffer() const noexcept { return buffer_; }
  /// The pointer that it wraps, or null.
  void* wrapped() const noexcept { return wrapped_; }
  /// From the start of the one or the other.
  Index offset() const noexcept { return offset_; }

  /// Every `step`th index from `begin` up to `end`, where 0 ≤ begin ≤ end ≤ the extent and step > 0.
  Tensor slice(Index axis, Index begin, Index end, Index step = 1) const;
  /// One index of an axis, which goes.
  Tensor select(Index axis, Index index) const;
  Tensor flip(Index axis) const;
  Tensor transpose(Index first = -2, Index second = -1) const;
  /// Axis i of the result is axes[i] of this.
  Tensor permute(const Dims& axes) const;
  /// Of a matrix.
  Tensor diagonal() const;
  /// By NumPy's rules. Ops refuse to write to a tensor that repeats elements.
  Tensor broadcast_to(const Dims& extents) const;
  /// Another layout over the same memory, starting `shift` elements further on.
  Tensor with_layout(const Layout& layout, Index shift = 0) const;

 private:
  friend class detail::ImportedMemory;
  /// Refuses a view that does not fit, and works out the last two members.
  void settle();
  void clear() noexcept;

  std::optional<AnyBuffer> buffer_;
  void* wrapped_ = nullptr;
  std::shared_ptr<const detail::ImportedMemory> imported_;  // if that memory was imported
  ElementType type_ = ElementType::f32;
  Index offset_ = 0;
  Layout layout_{{0}, {1}};
  // Every op asks for these several times.
  Index size_ = 0;
  bool dense_ = true;
};

/// "f32[2, 3]"
TIDEMARK_API std::string to_string(const Tensor& tensor);

/// A vector as BLAS knows it: element i is at offset + i·increment. The increment may be 0 or negative.
inline Tensor strided(const AnyBuffer& buffer, Index offset, Index size, Index increment) {
  return {buffer, offset, Layout{{size}, {increment}}};
}

/// On a new buffer, which takes no memory until it is used, and then from the workspace that this thread is in now.
/// Reading it before writing it is an error, unless `options.zeroed` is set.
TIDEMARK_API Tensor make_tensor(const RuntimeRef& runtime, ElementType type, const Dims& extents,
                                const BufferOptions& options = TIDEMARK_DETAIL_HERE, Order order = Order::c);

}  // namespace tidemark::ops
