#pragma once

#include <cstddef>

#include "tidemark/element.hpp"
#include "tidemark/ops/layout.hpp"

namespace tidemark::ops {

/// A tensor's elements at an address, for work that the op in progress queues.
struct View {
  void* data = nullptr;  ///< element (0, 0, …)
  ElementType type{};
  Layout layout;

  template <class T>
  T* as() const noexcept {
    return static_cast<T*>(data);
  }
  Index extent(std::size_t position) const noexcept { return layout.extents[position]; }
  Index stride(std::size_t position) const noexcept { return layout.strides[position]; }

  /// Another layout over the same memory, starting `shift` elements further on.
  View with_layout(const Layout& other, Index shift = 0) const {
    return {as<std::byte>() + shift * static_cast<Index>(element_size(type)), type, other};
  }
};

}  // namespace tidemark::ops
