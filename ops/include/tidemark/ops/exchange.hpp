#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>

#include "tidemark/access.hpp"
#include "tidemark/api.hpp"
#include "tidemark/ops/tensor.hpp"

// Tensors that are shared with another library, in no library's terms. Programs use dlpack.hpp, which only translates.
namespace tidemark::ops {

enum class Sharing : std::uint8_t { writable, read_only };

namespace detail {

/// Elements as two libraries can both see them.
struct SharedElements {
  void* data;  ///< element (0, 0, …)
  ElementType type;
  Layout layout;
  std::optional<int> gpu;  ///< nothing for the host's memory, pinned or not
  Sharing sharing;
};

/// Keeps the elements alive, current and in place. Any thread may destroy it, and that does not block unless it holds
/// the last copy of an imported tensor.
struct Export {
  SharedElements elements;
  Tensor tensor;
  std::optional<Access<const std::byte>> access;
};

TIDEMARK_API Export export_tensor(const Tensor& tensor, Place place, Sharing sharing, std::source_location where);

/// `give_back` is called once the result, its views and their work are all gone; never, if this throws.
TIDEMARK_API Tensor import_tensor(const SharedElements& elements, const Stream& stream,
                                  std::optional<StreamHandle> written_on, std::function<void()> give_back,
                                  std::source_location where);

/// A new tensor with a copy of elements that are in the host's memory.
TIDEMARK_API Tensor copy_in(const SharedElements& elements, const RuntimeRef& runtime, const BufferOptions& options);

}  // namespace detail
}  // namespace tidemark::ops
