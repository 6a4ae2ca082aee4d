#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>

#include "backends/interface/dnn.hpp"
#include "core/op.hpp"

namespace tidemark::ops::dnn {

/// Whether a provider can take all of a layout with positive strides in one call.
bool fits_whole(const Layout& layout);
/// Refuses a tensor that splitting its first axis cannot make small enough.
void require_splittable(const Op& op, const Dims& extents);

/// A range of indices along the first axis, which one call to the provider covers.
class BatchSlice {
 public:
  BatchSlice(Op& op, std::size_t alignment, Index begin, Index count)
      : op_{op}, alignment_{alignment}, begin_{begin}, count_{count} {}

  bool is_first() const { return begin_ == 0; }

  /// This slice of a view, or a counted staging copy if the slice is not aligned as the provider needs.
  View read(const View& whole) const;
  /// For a slice's single output. `finish` copies a staging copy back.
  View write(const View& whole);
  void finish();

 private:
  View of(const View& whole) const;

  Op& op_;
  std::size_t alignment_;
  Index begin_;
  Index count_;
  View output_;
  View staging_;
};

/// Runs a DNN op once its arguments have been validated. It adapts the operands to the provider: a type that the
/// provider supports, aligned addresses, and slices small enough for the provider's indices.
class Pass {
 public:
  /// Opens the op, whose operands have that type.
  Pass(Op& op, Routine routine, ElementType type)
      : op_{op}, provider_{op.provider().dnn()}, type_{type}, needs_{provider_.prepare(routine, type)} {}

  Dnn* operator->() const { return &provider_; }
  const Needs& needs() const { return needs_; }

  // As the Op's functions, but in the provider's type.

  View read(const Tensor& tensor, const Layout& layout) { return op_.read(tensor, layout, needs_.type); }
  /// For an operand that is not split, such as a filter.
  View read_whole(const Tensor& tensor, const Layout& layout);
  /// A view of the tensor that `finish` returns. It is a counted staging copy if the provider works in another type or
  /// layout.
  View result(const Layout& layout, const Layout& worked_in);
  View result(const Layout& layout) { return result(layout, layout); }

  /// Calls `visit` with each BatchSlice of the views, or with none if one of them is empty.
  template <class Visit>
  void for_each_slice(std::initializer_list<const View*> views, Visit visit) {
    const Split split = split_of(views);
    for (Index begin = 0; begin < split.extent; begin += split.step) {
      BatchSlice slice{op_, needs_.alignment, begin, std::min(split.step, split.extent - begin)};
      visit(slice);
      slice.finish();
    }
  }

  Tensor finish();

 private:
  struct Split {
    Index extent = 0;
    Index step = 0;
  };

  Split split_of(std::initializer_list<const View*> views) const;

  Op& op_;
  Dnn& provider_;
  ElementType type_;
  Needs needs_;
  Result result_;
  std::optional<View> staging_;
};

}  // namespace tidemark::ops::dnn
