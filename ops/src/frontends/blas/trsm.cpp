#include "tidemark/ops/blas.hpp"

#include "frontends/blas/operands.hpp"

namespace tidemark::ops {
namespace {

const OpName trsm_name{"trsm"};

}  // namespace

void trsm(double alpha, const Tensor& a, Triangle triangle, Diagonal diagonal, const Tensor& b, On stream) {
  Op op{trsm_name, stream, {in("a", a), inout("b", b)}};
  const ElementType given = op.common_type(floating_types);
  op.require(a.rank() == 2 && a.extent(0) == a.extent(1), "a must be a square matrix");
  const Index n = a.extent(0);
  op.require((b.rank() == 1 || b.rank() == 2) && b.extent(0) == n, "b must be a vector or a matrix with {} rows", n);
  if (b.size() == 0) return;

  const ElementType type = working_type(op, Blas::Routine::trsm, given);
  const Blas::Matrix factor = as_matrix(open_matrices(op, in("a", a), type));
  const View opened = open_matrices(op, inout("b", b), type);
  const Blas::Matrix sides = as_matrix(opened.with_layout(as_columns(opened.layout)));
  const Index count = b.size() / n;
  const Blas::Triangular form{.on_left = !sides.transposed,
                              .lower = (triangle == Triangle::lower) != factor.transposed,
                              .unit_diagonal = diagonal == Diagonal::unit};
  if (form.on_left) {
    op.provider().blas().trsm(type, n, count, alpha, form, factor, sides);
  } else {  // xᵀ·aᵀ = bᵀ
    op.provider().blas().trsm(type, count, n, alpha, form, transposed(factor), transposed(sides));
  }
  op.finish();
}

}  // namespace tidemark::ops
