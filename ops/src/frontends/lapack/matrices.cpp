#include "frontends/lapack/matrices.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace tidemark::ops {
namespace {

constexpr std::array lapack_types{ElementType::f64, ElementType::f32};

void require_int_extents(const Op& op, const Tensor& tensor) {
  op.require(std::ranges::max(tensor.extents()) <= std::numeric_limits<int>::max(), "each extent must be below 2^31");
}

Index shorter_side(const View& matrix) { return std::min(matrix.extent(0), matrix.extent(1)); }

}  // namespace

void require_matrix(const Op& op, const Tensor& a) {
  op.common_type(lapack_types);
  op.require(a.rank() == 2, "a must be a matrix");
  require_int_extents(op, a);
  op.require_no_capture();
}

void require_square(const Op& op, const Tensor& a) {
  require_matrix(op, a);
  op.require(a.extent(0) == a.extent(1), "a must be square");
}

void require_sides(const Op& op, const Tensor& a, const Tensor& b) {
  op.require((b.rank() == 1 || b.rank() == 2) && b.extent(0) == a.extent(0),
             "b must be a vector or a matrix with {} rows", a.extent(0));
  require_int_extents(op, b);
}

void fail(const Op& op, NumericalError::Reason reason, std::string_view why) {
  throw NumericalError{reason, fmt::format("{}: {}", op.signature(), why)};
}

View corner(const View& matrix, Index rows, Index columns) {
  return matrix.with_layout({{rows, columns}, matrix.layout.strides});
}

View diagonal_of(const View& matrix) {
  return matrix.with_layout({{shorter_side(matrix)}, {matrix.stride(0) + matrix.stride(1)}});
}

View transpose_of(const View& matrix) {
  return matrix.with_layout({{matrix.extent(1), matrix.extent(0)}, {matrix.stride(1), matrix.stride(0)}});
}

View columns_in(const View& view) {
  if (view.layout.rank() == 2) return view;
  return view.with_layout({{view.extent(0), 1}, {view.stride(0), view.extent(0)}});
}

View temporary_copy(Op& op, const View& from) {
  const View to = op.temporary(from.type, fortran(from.layout.extents));
  op.copy(from, to);
  return to;
}

Result result_copy(Op& op, const View& from) {
  Result to = op.result(from.type, fortran(from.layout.extents));
  op.copy(from, to);
  return to;
}

PackedFactors::PackedFactors(Op& op, const View& a)
    : left{op.result(a.type, fortran({a.extent(0), shorter_side(a)}))},
      right{op.result(a.type, fortran({shorter_side(a), a.extent(1)}))},
      wide_{a.extent(0) < a.extent(1)} {
  op.copy(a, packed());
}

void PackedFactors::unpack(Op& op) const {
  const Index k = right.extent(0);
  op.copy(corner(packed(), k, k), wide_ ? left : right);
  op.provider().lapack().clear(right, Lapack::Part::below_diagonal);
}

std::vector<double> fetch(Op& op, const View& vector) {
  const View gathered = op.temporary(ElementType::f64, Layout::dense(vector.layout.extents));
  op.copy(vector, gathered);
  std::vector<double> values(static_cast<std::size_t>(vector.layout.size()));
  Device& device = RuntimeRef{op.stream()}.device();
  device.copy(values.data(), gathered.data, values.size() * sizeof(double), op.stream().handle());
  device.synchronize(op.stream().handle());
  return values;
}

int unless_not_finite(const Op& op, int info) {
  if (info == Lapack::not_finite) fail(op, NumericalError::Reason::not_finite, "a holds NaN or Inf");
  return info;
}

}  // namespace tidemark::ops
