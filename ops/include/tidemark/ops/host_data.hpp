#pragma once

#include <cstddef>
#include <ranges>
#include <source_location>
#include <span>
#include <vector>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"
#include "tidemark/serialization.hpp"

// Tensors from the host's values, and back. Values are in C order, and are converted as convert.hpp says. Whatever
// reads a tensor here does so on the host: it waits for the writer, and refuses one that wraps the caller's memory.
namespace tidemark::ops {

/// Elements of any type that lie one after another in the host's memory. It is only ever a parameter.
struct HostValues {
  template <std::ranges::contiguous_range Range, Element T = std::ranges::range_value_t<Range>>
  HostValues(const Range& values)
      : data{std::ranges::data(values)}, size{std::ranges::size(values)}, type{element_type_of<T>} {}

  const void* data;
  std::size_t size;
  ElementType type;
};

/// A new tensor with a copy of the values, which stays on the host until a stream uses it.
TIDEMARK_API Tensor from_values(const RuntimeRef& runtime, HostValues values, const Dims& extents,
                                const BufferOptions& options = TIDEMARK_DETAIL_HERE);
/// The same, converted to `type`.
TIDEMARK_API Tensor from_values(const RuntimeRef& runtime, HostValues values, const Dims& extents, ElementType type,
                                const BufferOptions& options = TIDEMARK_DETAIL_HERE);

/// A small tensor that is never written. Equal values are uploaded once for each runtime, and then shared.
TIDEMARK_API Tensor constant(HostValues values, const Dims& extents, const Stream& stream);

/// Stacks tensors of equal extents along a new first axis. They are gathered and converted on the host, and their
/// upload is started as one transfer. There must be at least one.
TIDEMARK_API Tensor upload_batch(std::span<const Tensor> items, ElementType type, On stream,
                                 const BufferOptions& options = TIDEMARK_DETAIL_HERE);

namespace detail {
/// `to` has room for the tensor's elements as `type`.
TIDEMARK_API void read_values(const Tensor& tensor, void* to, ElementType type, std::source_location where);
TIDEMARK_API void require_one_element(const Tensor& tensor);
}  // namespace detail

template <Element T>
  requires(!std::is_same_v<T, bool>)  // std::vector<bool> has no array to fill
std::vector<T> to_vector(const Tensor& tensor, std::source_location where = std::source_location::current()) {
  std::vector<T> values(static_cast<std::size_t>(tensor.size()));
  detail::read_values(tensor, values.data(), element_type_of<T>, where);
  return values;
}

/// The value of a tensor that has exactly one element.
template <Element T>
T item(const Tensor& tensor, std::source_location where = std::source_location::current()) {
  detail::require_one_element(tensor);
  T value{};
  detail::read_values(tensor, &value, element_type_of<T>, where);
  return value;
}

/// For serialize and save. A packed tensor is stored as it lies; any other is gathered, so that no gap is stored.
TIDEMARK_API Stored to_stored(const Tensor& tensor);
/// From deserialize and load. A plain buffer is a vector. Throws InvalidInput for any other kind, or a shape that does
/// not fit its elements.
TIDEMARK_API Tensor to_tensor(const Stored& stored);

}  // namespace tidemark::ops
