#include "tensor/overlap.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "tidemark/extension.hpp"

namespace tidemark::ops {
namespace {

/// Some bytes, from `first` up to `end`.
struct ByteRange {
  Index first;
  Index end;
};

bool share_memory(const Tensor& a, const Tensor& b) {
  if (a.buffer() && b.buffer()) return tidemark::detail::same_array(*a.buffer(), *b.buffer());
  return !a.buffer() && !b.buffer();
}

Index width(const Tensor& tensor) { return static_cast<Index>(element_size(tensor.type())); }

/// The first byte of element (0, 0, …), as an address or within the whole array.
Index origin(const Tensor& tensor) {
  if (tensor.buffer()) return (static_cast<Index>(tensor.buffer()->offset()) + tensor.offset()) * width(tensor);
  return reinterpret_cast<std::intptr_t>(tensor.wrapped()) + tensor.offset() * width(tensor);
}

/// Leaves out the axes that move by multiples of `period` bytes, if that is not 0.
ByteRange reach(const Tensor& tensor, Index period) {
  Layout rest = tensor.layout();
  for (Index& stride : rest.strides) {
    if (period != 0 && stride * width(tensor) % period == 0) stride = 0;
  }
  return {origin(tensor) + rest.lowest() * width(tensor), origin(tensor) + (rest.highest() + 1) * width(tensor)};
}

/// Whether they keep to separate parts of every `period` bytes.
bool take_turns(const Tensor& a, const Tensor& b, Index period) {
  if (period == 0) return false;
  const ByteRange one = reach(a, period);
  const ByteRange other = reach(b, period);
  const Index distance = ((other.first - one.first) % period + period) % period;
  return one.end - one.first <= distance && distance + (other.end - other.first) <= period;
}

}  // namespace

bool may_overlap(const Tensor& a, const Tensor& b) {
  if (!share_memory(a, b) || a.size() == 0 || b.size() == 0) return false;
  const ByteRange one = reach(a, 0);
  const ByteRange other = reach(b, 0);
  if (one.end <= other.first || other.end <= one.first) return false;
  return std::ranges::none_of(a.strides(), [&](Index stride) { return take_turns(a, b, std::abs(stride) * width(a)); });
}

bool same_elements(const Tensor& a, const Tensor& b) {
  return share_memory(a, b) && a.type() == b.type() && origin(a) == origin(b) && a.layout() == b.layout();
}

}  // namespace tidemark::ops
