// Products of matrices: with a vector, with each other, and in batches.

#include <algorithm>
#include <span>
#include <utility>

#include "tidemark/ops/blas.hpp"

#include "frontends/blas/operands.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

const OpName gemv_name{"gemv"};
const OpName gemm_name{"gemm"};
const OpName matmul_name{"matmul"};

/// What a product is added to. With beta = 0 it may hold NaN, or never have been written.
Operand accumulator(const char* name, const Tensor& tensor, double beta) {
  return beta == 0 ? out(name, tensor) : inout(name, tensor);
}

/// All that is left to do when the products have no terms. The libraries differ on whether they do it.
void apply_beta(Op& op, double beta, const Operand& sum) {
  if (beta == 0) {
    op.fill(op.write(*sum.tensor), 0);
  } else {
    scale(op, beta, sum);
  }
}

Index rows_of(const Layout& layout) { return layout.extents[layout.rank() - 2]; }
Index columns_of(const Layout& layout) { return layout.extents.back(); }

/// All but the last two axes.
Layout batch_of(const Layout& layout) {
  const auto front = [](const Dims& dims) { return Dims{std::span{dims.begin(), dims.size() - 2}}; };
  return {front(layout.extents), front(layout.strides)};
}

void require_inner_match(const Op& op, const Layout& a, const Layout& b) {
  op.require(columns_of(a) == rows_of(b), "a has {} columns, but b has {} rows", columns_of(a), rows_of(b));
}

/// The extents to which both would be broadcast, if they can be.
Dims joint_extents(Dims longer, Dims shorter) {
  if (longer.size() < shorter.size()) std::swap(longer, shorter);
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    Index& extent = longer[longer.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
  }
  return longer;
}

/// Over the batches of a, b and c, in that order. The library takes one loop in a call, so the longest is innermost.
Loops<3> batch_loops(const Op& op, const Layout& a, const Layout& b, const Layout& c) {
  const Layout batch = batch_of(c);
  Loops<3> loops =
      loops_in_c_order(op.broadcast(batch_of(a), batch.extents), op.broadcast(batch_of(b), batch.extents), batch);
  const auto longest = static_cast<std::size_t>(std::ranges::max_element(loops.extents) - loops.extents.begin());
  std::swap(loops.extents[longest], loops.extents.back());
  for (Dims& strides : loops.strides) std::swap(strides[longest], strides.back());
  return loops;
}

void multiply(Op& op, double alpha, const View& a, const View& b, double beta, const View& c) {
  const Loops<3> loops = batch_loops(op, a.layout, b.layout, c.layout);
  const Index m = rows_of(c.layout);
  const Index n = columns_of(c.layout);
  const Index k = columns_of(a.layout);
  Blas& blas = op.provider().blas();
  loops.for_each_run([&](const Loops<3>::Offsets& offsets) {
    const auto run_of = [&](const View& view, std::size_t which) {
      Blas::Matrix matrix = as_matrix(view.with_layout(view.layout, offsets[which]));
      matrix.batch_step = loops.step(which);
      return matrix;
    };
    const Blas::Matrix left = run_of(a, 0);
    const Blas::Matrix right = run_of(b, 1);
    const Blas::Matrix sum = run_of(c, 2);
    if (sum.transposed) {  // cᵀ = bᵀ·aᵀ
      blas.gemm(c.type, {n, m, k, loops.run()}, alpha, transposed(right), transposed(left), beta, transposed(sum));
    } else {
      blas.gemm(c.type, {m, n, k, loops.run()}, alpha, left, right, beta, sum);
    }
  });
}

/// Fills `product`, which has an axis for rows and one for columns even where a or b is a vector.
void multiply_into(Op& op, const Tensor& a, const Tensor& b, const View& product) {
  const ElementType type = working_type(op, Blas::Routine::gemm, product.type);
  const View left = open_matrices(op, in("a", a), type);
  const View right = open_matrices(op, in("b", b), type);
  const View sum = type == product.type ? product : op.temporary(type, product.layout);
  multiply(op, 1, left.with_layout(as_rows(left.layout)), right.with_layout(as_columns(right.layout)), 0, sum);
  if (type == product.type) return;
  op.copy(sum, product);
  op.count_copy(sum);
}

}  // namespace

void gemv(double alpha, const Tensor& a, const Tensor& x, double beta, const Tensor& y, On stream) {
  const Operand sum = accumulator("y", y, beta);
  Op op{gemv_name, stream, {in("a", a), in("x", x), sum}};
  const ElementType given = op.common_type(floating_types);
  op.require(a.rank() == 2, "a must be a matrix");
  const Index m = a.extent(0);
  const Index n = a.extent(1);
  op.require(x.extents() == Dims{n} && y.extents() == Dims{m}, "x must be [{}] and y must be [{}]", n, m);
  if (m == 0) return;
  if (n == 0) {
    apply_beta(op, beta, sum);
  } else {
    const ElementType type = working_type(op, Blas::Routine::gemv, given);
    const Blas::Matrix matrix = as_matrix(open_matrices(op, in("a", a), type));
    const Blas::Vector from = open_vector(op, in("x", x), Layout::dense({n}), type, Steps::not_zero);
    const Blas::Vector to = open_vector(op, sum, Layout::dense({m}), type, Steps::not_zero);
    op.provider().blas().gemv(type, matrix.transposed ? n : m, matrix.transposed ? m : n, alpha, matrix, from, beta,
                              to);
  }
  op.finish();
}

void gemm(double alpha, const Tensor& a, const Tensor& b, double beta, const Tensor& c, On stream) {
  const Operand sum = accumulator("c", c, beta);
  Op op{gemm_name, stream, {in("a", a), in("b", b), sum}};
  const ElementType given = op.common_type(floating_types);
  op.require(a.rank() >= 2 && b.rank() >= 2 && c.rank() >= 2, "each must have at least two axes");
  require_inner_match(op, a.layout(), b.layout());
  op.require(c.extent(-2) == a.extent(-2) && c.extent(-1) == b.extent(-1), "c must have {} rows and {} columns",
             a.extent(-2), b.extent(-1));
  for (const Tensor* factor : {&a, &b}) op.broadcast(batch_of(factor->layout()), batch_of(c.layout()).extents);
  if (c.size() == 0) return;
  if (a.extent(-1) == 0) {
    apply_beta(op, beta, sum);
  } else {
    const ElementType type = working_type(op, Blas::Routine::gemm, given);
    const View left = open_matrices(op, in("a", a), type);
    const View right = open_matrices(op, in("b", b), type);
    multiply(op, alpha, left, right, beta, open_matrices(op, sum, type));
  }
  op.finish();
}

Tensor matmul(const Tensor& a, const Tensor& b, On stream) {
  Op op{matmul_name, stream, {in("a", a), in("b", b)}};
  const ElementType type = op.common_type(floating_types);
  op.require(a.rank() != 0 && b.rank() != 0, "each must have at least one axis");
  const Layout left = as_rows(a.layout());
  const Layout right = as_columns(b.layout());
  require_inner_match(op, left, right);
  Dims extents = joint_extents(batch_of(left).extents, batch_of(right).extents);
  for (const Layout* factor : {&left, &right}) op.broadcast(batch_of(*factor), extents);

  const std::size_t row_axis = extents.size();
  extents.push_back(rows_of(left));
  extents.push_back(columns_of(right));
  const Layout matrices = op.dense(extents);
  if (b.rank() == 1) extents.erase(row_axis + 1);
  if (a.rank() == 1) extents.erase(row_axis);

  const Result product = op.result(type, extents);
  if (a.size() == 0 || b.size() == 0) {
    op.fill(product, 0);
  } else {
    multiply_into(op, a, b, product.with_layout(matrices));
  }
  op.finish();
  return product.tensor;
}

}  // namespace tidemark::ops
