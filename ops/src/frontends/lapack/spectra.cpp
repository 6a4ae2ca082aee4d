// Singular values and eigenvalues, which the libraries find by iteration.

#include "frontends/lapack/matrices.hpp"

namespace tidemark::ops {
namespace {

const OpName svd_name{"svd"};
const OpName singular_values_name{"singular_values"};
const OpName symmetric_eigen_name{"symmetric_eigen"};
const OpName symmetric_eigenvalues_name{"symmetric_eigenvalues"};

void require_converged(const Op& op, int info) {
  if (unless_not_finite(op, info) == 0) return;
  fail(op, NumericalError::Reason::not_converged, fmt::format("the iteration did not converge (info is {})", info));
}

Svd decompose(const OpName& name, const Tensor& a, bool with_vectors, On stream) {
  Op op{name, stream, {in("a", a)}};
  require_matrix(op, a);
  // cuSOLVER takes no wide matrix. Its transpose has the same factors, transposed and in the other order.
  const bool wide = a.extent(0) < a.extent(1);
  const View tall = temporary_copy(op, wide ? transpose_of(op.read(a)) : op.read(a));
  const Index k = tall.extent(1);
  const auto vectors = [&](const Layout& layout) {
    return with_vectors ? op.result(a.type(), layout) : Result{{nullptr, a.type(), layout}, {}};
  };
  const Result u = vectors(tall.layout);
  const Result s = op.result(a.type(), Dims{k});
  const Result vt = vectors(fortran({k, k}));
  if (k != 0) require_converged(op, op.provider().lapack().gesvd(tall, u, s, vt));
  op.finish();
  if (wide && with_vectors) return {vt.tensor.transpose(), s.tensor, u.tensor.transpose()};
  return {u.tensor, s.tensor, vt.tensor};
}

SymmetricEigen diagonalise(const OpName& name, const Tensor& a, bool with_vectors, On stream) {
  Op op{name, stream, {in("a", a)}};
  require_square(op, a);
  const Result matrix = with_vectors ? result_copy(op, op.read(a)) : Result{temporary_copy(op, op.read(a)), {}};
  const Result values = op.result(a.type(), Dims{a.extent(0)});
  if (a.size() != 0) {
    Lapack& lapack = op.provider().lapack();
    lapack.clear(matrix, Lapack::Part::above_diagonal);  // NaN is allowed there
    require_converged(op, lapack.syevd(matrix, values, with_vectors));
  }
  op.finish();
  return {values.tensor, matrix.tensor};
}

}  // namespace

Svd svd(const Tensor& a, On stream) { return decompose(svd_name, a, true, stream); }

Tensor singular_values(const Tensor& a, On stream) { return decompose(singular_values_name, a, false, stream).s; }

SymmetricEigen symmetric_eigen(const Tensor& a, On stream) {
  return diagonalise(symmetric_eigen_name, a, true, stream);
}

Tensor symmetric_eigenvalues(const Tensor& a, On stream) {
  return diagonalise(symmetric_eigenvalues_name, a, false, stream).values;
}

}  // namespace tidemark::ops
