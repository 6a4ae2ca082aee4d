// The ops that see a tensor of any rank as one vector.

#include "tidemark/ops/blas.hpp"

#include "frontends/blas/operands.hpp"
#include "tensor/overlap.hpp"

namespace tidemark::ops {
namespace {

const OpName axpy_name{"axpy", InPlace::allowed};
const OpName scal_name{"scal"};
const OpName blas_copy_name{"blas_copy"};
const OpName swap_name{"swap"};
const OpName dot_name{"dot"};
const OpName asum_name{"asum"};
const OpName nrm2_name{"nrm2"};
const OpName iamax_name{"iamax"};

ElementType check_pair(const Op& op, const Tensor& x, const Tensor& y) {
  op.require(x.extents() == y.extents(), "the extents must be the same");
  return op.common_type(floating_types);
}

/// How many of the two are vectors in that order.
int vectors_along(const Layout& order, const Layout& x, const Layout& y) {
  return (step_along(order, x) ? 1 : 0) + (step_along(order, y) ? 1 : 0);
}

/// The order of memory of the one or the other, whichever leaves fewer to copy.
Layout best_order(const Layout& x, const Layout& y) {
  const Layout of_x = Layout::dense_like(x);
  const Layout of_y = Layout::dense_like(y);
  return vectors_along(of_x, x, y) > vectors_along(of_y, x, y) ? of_x : of_y;
}

/// Two vectors that hold equal indices at equal positions.
std::pair<Blas::Vector, Blas::Vector> open_pair(Op& op, const Operand& x, const Operand& y, ElementType type) {
  if (x.tensor->is_dense() && y.tensor->is_dense() && type == x.tensor->type()) [[likely]] {
    // Only x can overlap an output.
    if (void* const first = op.address(x)) return {{first, 1}, {op.address(y), 1}};
  }
  const Layout order = best_order(x.tensor->layout(), y.tensor->layout());
  return {open_vector(op, x, order, type, Steps::any), open_vector(op, y, order, type, Steps::any)};
}

/// Ends an op whose result is one sum over `x`, which `compute` queues unless there is nothing to add up.
Tensor sum_over(Op& op, const Tensor& x, Blas::Routine routine, auto compute) {
  const Result sum = op.result(is_16_bit(x.type()) ? ElementType::f32 : x.type(), Dims{});
  if (x.size() == 0) {
    op.fill(sum, 0);
  } else {
    compute(working_type(op, routine, x.type()), sum.data);
  }
  op.finish();
  return sum.tensor;
}

Tensor norm(const OpName& name, Blas::Routine routine, decltype(&Blas::asum) compute, const Tensor& x, On stream) {
  Op op{name, stream, {in("x", x)}};
  op.common_type(floating_types);
  return sum_over(op, x, routine, [&](ElementType type, void* sum) {
    (op.provider().blas().*compute)(type, x.size(), open_unordered(op, in("x", x), type), sum);
  });
}

}  // namespace

void axpy(double alpha, const Tensor& x, const Tensor& y, On stream) {
  Op op{axpy_name, stream, {in("x", x), inout("y", y)}};
  const ElementType given = check_pair(op, x, y);
  const Index size = x.size();
  if (size == 0) return;
  const ElementType type = working_type(op, Blas::Routine::axpy, given);
  const auto [from, to] = open_pair(op, in("x", x), inout("y", y), type);
  op.provider().blas().axpy(type, size, alpha, from, to);
  op.finish();
}

void scal(double alpha, const Tensor& x, On stream) {
  Op op{scal_name, stream, {inout("x", x)}};
  op.common_type(floating_types);
  if (x.size() == 0) return;
  scale(op, alpha, inout("x", x));
  op.finish();
}

void blas_copy(const Tensor& x, const Tensor& y, On stream) {
  Op op{blas_copy_name, stream, {in("x", x), out("y", y)}};
  const ElementType type = check_pair(op, x, y);
  if (x.size() == 0 || same_elements(x, y)) return;
  if (working_type(op, Blas::Routine::copy, type) == type &&
      vectors_along(best_order(x.layout(), y.layout()), x.layout(), y.layout()) == 2) {
    const auto [from, to] = open_pair(op, in("x", x), out("y", y), type);
    op.provider().blas().copy(type, x.size(), from, to);
  } else {
    op.copy(op.read(x), op.write(y));  // making a staging copy would already be the whole job
  }
  op.finish();
}

void swap(const Tensor& x, const Tensor& y, On stream) {
  Op op{swap_name, stream, {inout("x", x), inout("y", y)}};
  const ElementType given = check_pair(op, x, y);
  if (x.size() == 0 || same_elements(x, y)) return;
  const ElementType type = working_type(op, Blas::Routine::swap, given);
  const auto [one, other] = open_pair(op, inout("x", x), inout("y", y), type);
  op.provider().blas().exchange(type, x.size(), one, other);
  op.finish();
}

Tensor dot(const Tensor& x, const Tensor& y, On stream) {
  Op op{dot_name, stream, {in("x", x), in("y", y)}};
  check_pair(op, x, y);
  return sum_over(op, x, Blas::Routine::dot, [&](ElementType type, void* sum) {
    const auto [one, other] = open_pair(op, in("x", x), in("y", y), type);
    op.provider().blas().dot(type, x.size(), one, other, sum);
  });
}

Tensor asum(const Tensor& x, On stream) { return norm(asum_name, Blas::Routine::asum, &Blas::asum, x, stream); }

Tensor nrm2(const Tensor& x, On stream) { return norm(nrm2_name, Blas::Routine::nrm2, &Blas::nrm2, x, stream); }

Tensor iamax(const Tensor& x, On stream) {
  Op op{iamax_name, stream, {in("x", x)}};
  const ElementType given = op.common_type(floating_types);
  op.require(x.size() != 0, "there must be at least one element");
  const ElementType type = working_type(op, Blas::Routine::iamax, given);
  // Going backwards would find the last of equal values.
  const Blas::Vector vector = open_vector(op, in("x", x), Layout::dense(x.extents()), type, Steps::positive);
  const Result position = op.result(ElementType::i64, Dims{});
  op.provider().blas().iamax(type, x.size(), vector, position.data);
  op.finish();
  return position.tensor;
}

}  // namespace tidemark::ops
