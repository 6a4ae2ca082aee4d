#include "frontends/dnn/pass.hpp"

#include <cstdint>
#include <utility>

#include "frontends/dnn/element_limit.hpp"

namespace tidemark::ops {
constinit std::atomic<Index> detail::element_limit{(Index{1} << 31) - (Index{1} << 24)};
}  // namespace tidemark::ops

namespace tidemark::ops::dnn {
namespace {

Index most_elements() { return detail::element_limit.load(std::memory_order_relaxed) - 1; }

/// The view itself if it is aligned, and otherwise room for a counted copy of it.
View aligned_place(Op& op, const View& view, std::size_t alignment) {
  if (reinterpret_cast<std::uintptr_t>(view.data) % alignment == 0) return view;
  const View place = op.temporary(view.type, view.layout);
  op.count_copy(place);
  return place;
}

View aligned_input(Op& op, const View& view, std::size_t alignment) {
  const View place = aligned_place(op, view, alignment);
  if (place.data != view.data) op.copy(view, place);
  return place;
}

}  // namespace

bool fits_whole(const Layout& layout) {
  // cuDNN counts the gap after the last element too.
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.extents[axis] > 1 && layout.extents[axis] * layout.strides[axis] > most_elements()) return false;
  }
  return true;
}

void require_splittable(const Op& op, const Dims& extents) {
  const Index size = op.dense(extents).size();
  op.require(size <= most_elements() || size / extents[0] <= most_elements(),
             "{} has more than {} elements for each index of its first axis", extents, most_elements());
}

View BatchSlice::of(const View& whole) const {
  if (whole.extent(0) == count_) return whole;
  Layout layout = whole.layout;
  layout.extents[0] = count_;
  return whole.with_layout(layout, begin_ * whole.stride(0));
}

View BatchSlice::read(const View& whole) const { return aligned_input(op_, of(whole), alignment_); }

View BatchSlice::write(const View& whole) {
  output_ = of(whole);
  return staging_ = aligned_place(op_, output_, alignment_);
}

void BatchSlice::finish() {
  if (staging_.data != output_.data) op_.copy(staging_, output_);
}

View Pass::read_whole(const Tensor& tensor, const Layout& layout) {
  return aligned_input(op_, read(tensor, layout), needs_.alignment);
}

View Pass::result(const Layout& layout, const Layout& worked_in) {
  result_ = op_.result(type_, layout);
  if (needs_.type == type_ && worked_in == layout) return result_.with_layout(worked_in);
  staging_ = op_.temporary(needs_.type, worked_in);
  op_.count_copy(*staging_);
  return *staging_;
}

Pass::Split Pass::split_of(std::initializer_list<const View*> views) const {
  Split split{.step = most_elements()};
  for (const View* const view : views) {
    if (view->layout.size() == 0) return {};
    split.extent = std::max(split.extent, view->extent(0));
    if (!fits_whole(view->layout)) split.step = std::min(split.step, most_elements() / view->stride(0));
  }
  // So that each piece is aligned if the first is.
  const auto multiple = static_cast<Index>(needs_.alignment);
  if (split.step > multiple) split.step -= split.step % multiple;
  return split;
}

Tensor Pass::finish() {
  if (staging_) op_.copy(*staging_, result_);
  op_.finish();
  return std::move(result_.tensor);
}

}  // namespace tidemark::ops::dnn
