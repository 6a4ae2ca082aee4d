#pragma once

#include <string_view>
#include <vector>

#include "tidemark/ops/lapack.hpp"

#include "backends/interface/lapack.hpp"
#include "core/op.hpp"

// What the factorisations share: their checks, and the matrices in Fortran order that LAPACK works on.
namespace tidemark::ops {

// Each of these refuses what it does not describe.

/// The operands are all f64 or all f32, and `a` is a matrix whose extents LAPACK can take.
void require_matrix(const Op& op, const Tensor& a);
void require_square(const Op& op, const Tensor& a);
/// `b` holds right-hand sides for `a`.
void require_sides(const Op& op, const Tensor& a, const Tensor& b);

[[noreturn]] void fail(const Op& op, NumericalError::Reason reason, std::string_view why);

inline Layout fortran(const Dims& extents) { return Layout::dense(extents, Order::fortran); }

/// The first rows and columns of a matrix.
View corner(const View& matrix, Index rows, Index columns);
View diagonal_of(const View& matrix);
View transpose_of(const View& matrix);
/// A vector as a matrix of one column. A matrix stays as it is.
View columns_in(const View& view);

/// Copies in Fortran order, for LAPACK to overwrite. They are an op's own work, and so are not counted.
View temporary_copy(Op& op, const View& from);
Result result_copy(Op& op, const View& from);

/// The two factors that LAPACK packs into one matrix: [m, k] on the left and [k, n] on the right. One of them has the
/// matrix's extents, so that is where it is factored.
class PackedFactors {
 public:
  /// With a copy of `a`.
  PackedFactors(Op& op, const View& a);

  const View& packed() const { return wide_ ? right : left; }
  /// Fills the other factor, and leaves the right one upper triangular. The left keeps what lay above its diagonal.
  void unpack(Op& op) const;

  const Result left;
  const Result right;

 private:
  bool wide_;
};

/// Waits for a vector's values.
std::vector<double> fetch(Op& op, const View& vector);

/// Passes on a routine's result, but throws NumericalError for Lapack::not_finite.
int unless_not_finite(const Op& op, int info);

}  // namespace tidemark::ops
