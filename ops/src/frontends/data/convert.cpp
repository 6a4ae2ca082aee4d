#include "tidemark/ops/convert.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "tidemark/ops/host_data.hpp"

#include "backends/interface/copier.hpp"
#include "core/op.hpp"
#include "tensor/overlap.hpp"

namespace tidemark::ops {
namespace {

const OpName copy_name{"copy", InPlace::allowed};
const OpName fill_name{"fill"};
const OpName clone_name{"clone"};
const OpName dense_name{"dense"};
const OpName reshape_name{"reshape"};
const OpName cast_name{"cast"};

/// For the ops that would rather have returned a view.
Tensor counted_copy(Op& op, const Tensor& tensor, ElementType type, const Layout& layout) {
  const Result result = op.result(type, layout);
  op.copy(op.read(tensor), result);
  op.count_copy(result);
  op.finish();
  return result.tensor;
}

/// Kernels take the number as a double, so a 64-bit element that is too large for that is copied from a constant.
template <class Integer>
void fill_exactly(const Tensor& tensor, Integer value, On stream) {
  constexpr double least_rounded = 0x1p53;
  const bool is_element = (tensor.type() == ElementType::i64 && std::in_range<std::int64_t>(value)) ||
                          (tensor.type() == ElementType::u64 && std::in_range<std::uint64_t>(value));
  if (is_element && std::abs(static_cast<double>(value)) >= least_rounded) {
    copy(constant(std::array{value}, {}, stream.stream), tensor, stream);
  } else {
    fill(tensor, static_cast<double>(value), stream);
  }
}

}  // namespace

void copy(const Tensor& from, const Tensor& to, On stream) {
  Op op{copy_name, stream, {in("from", from), out("to", to)}};
  op.broadcast(from.layout(), to.extents());
  if (same_elements(from, to)) return;
  const View source = op.read(from);
  op.copy(source.with_layout(op.broadcast(source.layout, to.extents())), op.write(to));
  op.finish();
}

void fill(const Tensor& tensor, double value, On stream) {
  Op op{fill_name, stream, {out("tensor", tensor)}};
  op.fill(op.write(tensor), value);
  op.finish();
}

void detail::fill_integer(const Tensor& tensor, std::int64_t value, On stream) { fill_exactly(tensor, value, stream); }

void detail::fill_integer(const Tensor& tensor, std::uint64_t value, On stream) { fill_exactly(tensor, value, stream); }

Tensor clone(const Tensor& tensor, On stream) {
  Op op{clone_name, stream, {in("tensor", tensor)}};
  const Result result = op.result(tensor.type(), Layout::dense_like(tensor.layout()));
  op.copy(op.read(tensor), result);
  op.finish();
  return result.tensor;
}

Tensor dense(const Tensor& tensor, Order order, On stream) {
  Op op{dense_name, stream, {in("tensor", tensor)}};
  if (tensor.layout().is_dense(order)) return tensor;
  return counted_copy(op, tensor, tensor.type(), Layout::dense(tensor.extents(), order));
}

Tensor reshape(const Tensor& tensor, Dims extents, On stream) {
  Op op{reshape_name, stream, {in("tensor", tensor)}};
  const Dims asked = extents;
  if (Index* const open = std::ranges::find(extents, -1); open != extents.end()) {
    *open = 1;
    *open = tensor.size() / std::max<Index>(op.dense(extents).size(), 1);
  }
  op.require(op.dense(extents).size() == tensor.size(), "its elements do not fill the extents {}", asked);
  if (const std::optional<Layout> view = tensor.layout().reshaped(extents)) return tensor.with_layout(*view);
  return counted_copy(op, tensor, tensor.type(), Layout::dense(tensor.extents())).with_layout(Layout::dense(extents));
}

Tensor cast(const Tensor& tensor, ElementType type, On stream) {
  Op op{cast_name, stream, {in("tensor", tensor)}};
  if (tensor.type() == type) return tensor;
  return counted_copy(op, tensor, type, Layout::dense_like(tensor.layout()));
}

}  // namespace tidemark::ops
