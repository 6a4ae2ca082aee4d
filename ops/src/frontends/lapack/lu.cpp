// LU with row exchanges, and the ops that solve with it.

#include <numeric>
#include <utility>

#include "tidemark/ops/host_data.hpp"

#include "frontends/lapack/matrices.hpp"

namespace tidemark::ops {
namespace {

const OpName lu_name{"lu"};
const OpName solve_name{"solve"};
const OpName inverse_name{"inverse"};

View make_pivots(Op& op, Index count) {
  return op.temporary(op.provider().lapack().pivot_type(), Layout::dense({count}));
}

/// Pivot i is the row, counting from 1, that was exchanged with row i. Each exchange depends on those before it, which
/// suits the host better than a GPU.
void exchange_rows(std::vector<Index>& rows, const std::vector<double>& pivots) {
  for (std::size_t i = 0; i < pivots.size(); ++i) {
    const std::size_t other = static_cast<std::size_t>(pivots[i]) - 1;
    if (other < rows.size()) std::swap(rows[i], rows[other]);  // a column that has overflowed to NaN may lack a pivot
  }
}

/// Replaces the right-hand sides with the solutions.
void solve_in_place(Op& op, const Tensor& a, const View& sides) {
  if (sides.layout.size() == 0) return;
  Lapack& lapack = op.provider().lapack();
  const View factors = temporary_copy(op, op.read(a));
  const View pivots = make_pivots(op, a.extent(0));
  if (const int zero = unless_not_finite(op, lapack.gesv(factors, pivots, sides)); zero != 0) {
    fail(op, NumericalError::Reason::singular, fmt::format("a is singular, as column {} has no pivot", zero - 1));
  }
}

}  // namespace

Lu lu(const Tensor& a, On stream) {
  Op op{lu_name, stream, {in("a", a)}};
  require_matrix(op, a);
  const PackedFactors factors{op, op.read(a)};
  std::vector<Index> rows(static_cast<std::size_t>(a.extent(0)));
  std::iota(rows.begin(), rows.end(), 0);
  if (a.size() != 0) {
    Lapack& lapack = op.provider().lapack();
    const View pivots = make_pivots(op, factors.right.extent(0));
    unless_not_finite(op, lapack.getrf(factors.packed(), pivots));
    exchange_rows(rows, fetch(op, pivots));
    factors.unpack(op);
    lapack.clear(factors.left, Lapack::Part::above_diagonal);
    op.fill(diagonal_of(factors.left), 1);
  }
  op.finish();
  return {from_values(stream.stream, rows, {a.extent(0)}, {.label = lu_name.label, .where = stream.where}),
          factors.left.tensor, factors.right.tensor};
}

Tensor solve(const Tensor& a, const Tensor& b, On stream) {
  Op op{solve_name, stream, {in("a", a), in("b", b)}};
  require_square(op, a);
  require_sides(op, a, b);
  const Result x = result_copy(op, op.read(b));
  solve_in_place(op, a, columns_in(x));
  op.finish();
  return x.tensor;
}

Tensor inverse(const Tensor& a, On stream) {
  Op op{inverse_name, stream, {in("a", a)}};
  require_square(op, a);
  // cuSOLVER has no getri, so this solves for the identity.
  const Result x = op.result(a.type(), fortran(a.extents()));
  op.fill(x, 0);
  op.fill(diagonal_of(x), 1);
  solve_in_place(op, a, x);
  op.finish();
  return x.tensor;
}

}  // namespace tidemark::ops
