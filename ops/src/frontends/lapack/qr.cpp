// QR by Householder reflectors, and least squares with it.

#include <algorithm>
#include <limits>

#include "backends/interface/blas.hpp"
#include "frontends/lapack/matrices.hpp"

namespace tidemark::ops {
namespace {

const OpName qr_name{"qr"};
const OpName qr_q_name{"qr_q"};
const OpName least_squares_name{"least_squares"};

/// cuSOLVER has no 64-bit orgqr or ormqr.
void require_int_size(const Op& op, Index size) {
  op.require(size <= std::numeric_limits<int>::max(), "a matrix must have fewer than 2^31 elements");
}

/// Leaves R and the reflectors in `a`, and returns the reflectors' factors.
View reflect(Op& op, const View& a) {
  const View tau = op.temporary(a.type, Layout::dense({std::min(a.extent(0), a.extent(1))}));
  op.provider().lapack().geqrf(a, tau);
  return tau;
}

void require_full_rank(Op& op, const View& factors, const char* part) {
  const std::vector<double> diagonal = fetch(op, diagonal_of(factors));
  if (const auto zero = std::ranges::find(diagonal, 0.0); zero != diagonal.end()) {
    fail(op, NumericalError::Reason::singular,
         fmt::format("a does not have full rank, as {} {} adds nothing to those before it", part,
                     zero - diagonal.begin()));
  }
}

/// Replaces the first rows of `sides` with R⁻¹ or R⁻ᵀ times them.
void substitute(Op& op, const View& factors, bool transposed, const View& sides) {
  op.provider().blas().trsm(factors.type, factors.extent(1), sides.extent(1), 1,
                            {.on_left = true, .lower = false, .unit_diagonal = false},
                            {factors.data, factors.stride(1), transposed}, {sides.data, sides.stride(1)});
}

/// With a = Q·R, x = R⁻¹·Qᵀ·b.
void fit_tall(Op& op, const View& a, const View& b, const View& x) {
  const View factors = temporary_copy(op, a);
  const View tau = reflect(op, factors);
  require_full_rank(op, factors, "column");
  const View sides = temporary_copy(op, b);
  op.provider().lapack().ormqr(factors, tau, true, sides);
  substitute(op, factors, false, sides);
  op.copy(corner(sides, x.extent(0), x.extent(1)), x);
}

/// With aᵀ = Q·R, the shortest solution is Q·R⁻ᵀ·b.
void fit_wide(Op& op, const View& a, const View& b, const View& x) {
  const View factors = temporary_copy(op, transpose_of(a));
  const View tau = reflect(op, factors);
  require_full_rank(op, factors, "row");
  op.fill(x, 0);
  op.copy(b, corner(x, b.extent(0), b.extent(1)));
  substitute(op, factors, true, x);
  op.provider().lapack().ormqr(factors, tau, false, x);
}

}  // namespace

Qr qr(const Tensor& a, On stream) {
  Op op{qr_name, stream, {in("a", a)}};
  require_matrix(op, a);
  require_int_size(op, a.size());
  const PackedFactors factors{op, op.read(a)};
  if (a.size() != 0) {
    const View tau = reflect(op, factors.packed());
    factors.unpack(op);
    op.provider().lapack().orgqr(factors.left, tau);
    op.provider().lapack().wait();
  }
  op.finish();
  return {factors.left.tensor, factors.right.tensor};
}

Tensor qr_q(const Tensor& a, On stream) {
  Op op{qr_q_name, stream, {in("a", a)}};
  require_matrix(op, a);
  require_int_size(op, a.size());
  // The further columns of a wide matrix reach only R.
  const Result q = result_copy(op, corner(op.read(a), a.extent(0), std::min(a.extent(0), a.extent(1))));
  if (a.size() != 0) {
    op.provider().lapack().orgqr(q, reflect(op, q));
    op.provider().lapack().wait();
  }
  op.finish();
  return q.tensor;
}

Tensor least_squares(const Tensor& a, const Tensor& b, On stream) {
  Op op{least_squares_name, stream, {in("a", a), in("b", b)}};
  require_matrix(op, a);
  require_sides(op, a, b);
  Dims extents = b.extents();
  extents[0] = a.extent(1);
  const Layout layout = op.dense(extents, Order::fortran);
  require_int_size(op, std::max({a.size(), b.size(), layout.size()}));

  const Result x = op.result(a.type(), layout);
  if (a.size() == 0 || b.size() == 0) {
    op.fill(x, 0);
  } else {
    const auto fit = a.extent(0) >= a.extent(1) ? fit_tall : fit_wide;
    fit(op, op.read(a), columns_in(op.read(b)), columns_in(x));
    op.provider().lapack().wait();
  }
  op.finish();
  return x.tensor;
}

}  // namespace tidemark::ops
