#include "tidemark/ops/tensor.hpp"

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <utility>

#include <fmt/format.h>

#include "tidemark/error.hpp"

#include "tensor/bounds.hpp"

namespace tidemark::ops {
namespace {

template <class... Arguments>
[[noreturn]] void refuse(const Tensor& tensor, fmt::format_string<Arguments...> why, Arguments&&... arguments) {
  throw InvalidInput{to_string(tensor) + ' ' + fmt::format(why, std::forward<Arguments>(arguments)...)};
}

}  // namespace

Tensor::Tensor(const AnyBuffer& buffer) : Tensor{buffer, Dims{static_cast<Index>(buffer.size())}} {}

Tensor::Tensor(const AnyBuffer& buffer, const Dims& extents, Order order)
    : buffer_{buffer},
      type_{buffer.type()},
      layout_{Layout::dense(extents, order)},
      size_{layout_.size()},
      dense_{layout_.is_dense()} {
  if (std::cmp_not_equal(size(), buffer.size())) {
    refuse(*this, "has {} elements, and its buffer has {}", size(), buffer.size());
  }
}

Tensor::Tensor(const AnyBuffer& buffer, Index offset, const Layout& layout)
    : buffer_{buffer}, type_{buffer.type()}, offset_{offset}, layout_{layout} {
  settle();
}

Tensor Tensor::wrap(void* data, ElementType type, const Layout& layout) {
  Tensor tensor;
  tensor.wrapped_ = data;
  tensor.type_ = type;
  tensor.layout_ = layout;
  tensor.settle();
  if (reinterpret_cast<std::uintptr_t>(data) % element_size(type) != 0) {
    refuse(tensor, "cannot start at {}, which is not aligned for its type", data);
  }
  return tensor;
}

// A buffer's handle has no move of its own. Letting go of the old one is what makes a moved tensor a temporary.
// NOLINTNEXTLINE(performance-move-constructor-init)
Tensor::Tensor(Tensor&& other) noexcept : Tensor{std::as_const(other)} { other.clear(); }

Tensor& Tensor::operator=(Tensor&& other) noexcept {
  if (this == &other) return *this;
  *this = other;
  other.clear();
  return *this;
}

void Tensor::clear() noexcept {
  buffer_.reset();
  wrapped_ = nullptr;
  imported_.reset();
  type_ = ElementType::f32;
  offset_ = size_ = 0;
  layout_ = {{0}, {1}};
  dense_ = true;
}

void Tensor::settle() {
  require_valid(layout_);
  size_ = layout_.size();
  dense_ = layout_.is_dense();
  if (offset_ < -max_index || offset_ > max_index) refuse(*this, "cannot have the offset {}", offset_);
  if (size() == 0) return;
  if (!buffer_ && wrapped_ == nullptr) refuse(*this, "cannot be at a null pointer");
  const Index first = offset_ + layout_.lowest();
  const Index last = offset_ + layout_.highest();
  if (buffer_ && (first < 0 || std::cmp_greater_equal(last, buffer_->size()))) {
    refuse(*this, "with the strides {} reaches elements {} to {} of a buffer that has {}", to_string(strides()), first,
           last, buffer_->size());
  }
}

Tensor Tensor::with_layout(const Layout& layout, Index shift) const {
  if (shift < -max_index || shift > max_index) refuse(*this, "cannot be shifted by {}", shift);
  Tensor view = *this;
  view.layout_ = layout;
  view.offset_ += shift;
  view.settle();
  return view;
}

Tensor Tensor::slice(Index axis, Index begin, Index end, Index step) const {
  const std::size_t position = layout_.position_of(axis);
  if (begin < 0 || begin > end || end > extents()[position] || step <= 0) {
    refuse(*this, "has no slice from {} to {} in steps of {} along axis {}", begin, end, step, axis);
  }
  Layout part = layout_;
  part.extents[position] = begin == end ? 0 : (end - begin - 1) / step + 1;
  if (part.extents[position] > 1) part.strides[position] *= step;
  return with_layout(part, begin == end ? 0 : begin * strides()[position]);
}

Tensor Tensor::select(Index axis, Index index) const {
  const std::size_t position = layout_.position_of(axis);
  if (index < 0 || index >= extents()[position]) refuse(*this, "has no index {} along axis {}", index, axis);
  Layout part = layout_;
  part.extents.erase(position);
  part.strides.erase(position);
  return with_layout(part, index * strides()[position]);
}

Tensor Tensor::flip(Index axis) const {
  const std::size_t position = layout_.position_of(axis);
  Layout flipped = layout_;
  flipped.strides[position] *= -1;
  return with_layout(flipped, std::max<Index>(extents()[position] - 1, 0) * strides()[position]);
}

Tensor Tensor::transpose(Index first, Index second) const {
  const std::size_t a = layout_.position_of(first);
  const std::size_t b = layout_.position_of(second);
  Layout swapped = layout_;
  std::swap(swapped.extents[a], swapped.extents[b]);
  std::swap(swapped.strides[a], swapped.strides[b]);
  return with_layout(swapped);
}

Tensor Tensor::permute(const Dims& axes) const {
  Layout permuted;
  std::bitset<max_rank> taken;
  for (const Index axis : axes) {
    const std::size_t position = layout_.position_of(axis);
    taken.set(position);
    permuted.extents.push_back(extents()[position]);
    permuted.strides.push_back(strides()[position]);
  }
  if (axes.size() != rank() || taken.count() != rank()) {
    refuse(*this, "cannot be permuted by {}, which must name each axis once", to_string(axes));
  }
  return with_layout(permuted);
}

Tensor Tensor::diagonal() const {
  if (rank() != 2) refuse(*this, "is not a matrix, and has no diagonal");
  return with_layout({{std::min(extents()[0], extents()[1])}, {strides()[0] + strides()[1]}});
}

Tensor Tensor::broadcast_to(const Dims& extents) const {
  const std::optional<Layout> repeated = layout_.broadcast_to(extents);
  if (!repeated) refuse(*this, "cannot be broadcast to {}", to_string(extents));
  return with_layout(*repeated);
}

std::string to_string(const Tensor& tensor) {
  return std::string{to_string(tensor.type())} + to_string(tensor.extents());
}

Tensor make_tensor(const RuntimeRef& runtime, ElementType type, const Dims& extents, const BufferOptions& options,
                   Order order) {
  return {runtime.buffer(type, static_cast<std::size_t>(Layout::dense(extents).size()), options), extents, order};
}

}  // namespace tidemark::ops
