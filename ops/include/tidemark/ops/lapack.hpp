#pragma once

#include <cstdint>
#include <string>

#include "tidemark/api.hpp"
#include "tidemark/error.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// LAPACK: cuSOLVER on a GPU, and OpenBLAS on the host.
//
// Unlike other ops, these WAIT for the stream, to learn whether the library succeeded. So they refuse a
// stream that is being captured.
//
// Each takes one matrix a[m, n] of f64 or f32, and leaves it as it is; k is the lesser of m and n. The results are
// dense, mostly in Fortran order, and a triangular one has zeros in its other triangle. Signs, and the choice between
// equal pivots, differ from library to library.
//
// If a holds NaN or Inf, the ops that use QR pass that on to their results, cholesky does so or throws NumericalError,
// and the rest throw it.
namespace tidemark::ops {

/// A matrix's values do not allow what was asked. The message names the op, the shapes and the place. No operand has
/// changed, and the stream is still usable.
class TIDEMARK_API NumericalError : public Error {
 public:
  enum class Reason : std::uint8_t {
    singular,  ///< a pivot is exactly 0. A matrix that is only nearly singular gives huge values instead.
    not_positive_definite,
    not_converged,
    not_finite,  ///< it holds NaN or Inf
  };

  NumericalError(Reason reason, const std::string& message) : Error{message}, reason_{reason} {}

  Reason reason() const noexcept { return reason_; }

 private:
  Reason reason_;
};

/// a = q·r
struct Qr {
  Tensor q;  ///< [m, k], with orthonormal columns
  Tensor r;  ///< [k, n], upper triangular
};
/// The matrix has fewer than 2^31 elements.
TIDEMARK_API Qr qr(const Tensor& a, On stream);
/// The same q, without the work and the memory for r.
TIDEMARK_API Tensor qr_q(const Tensor& a, On stream);

/// Row i of l·u is row permutation[i] of a.
struct Lu {
  Tensor permutation;  ///< i64[m], counting from 0
  Tensor l;            ///< [m, k], lower triangular with ones on its diagonal
  Tensor u;            ///< [k, n], upper triangular
};
/// A singular matrix has these factors too, with a zero on u's diagonal, so it is no error here.
TIDEMARK_API Lu lu(const Tensor& a, On stream);

/// The lower triangular l for which a = l·lᵀ. Only a's lower triangle counts. Throws NumericalError unless the
/// symmetric matrix that it stands for is positive definite.
TIDEMARK_API Tensor cholesky(const Tensor& a, On stream);

/// The x for which a·x = b, for a[n, n] and b[n] or b[n, r]. Throws NumericalError if a is singular.
TIDEMARK_API Tensor solve(const Tensor& a, const Tensor& b, On stream);
/// Throws NumericalError if a is singular.
TIDEMARK_API Tensor inverse(const Tensor& a, On stream);

/// The x[n] or x[n, r] that brings a·x nearest to b[m] or b[m, r], and the shortest such x if a is wide. It uses QR, so
/// a must have rank k: it throws NumericalError as `solve` does. Each matrix has fewer than 2^31 elements.
TIDEMARK_API Tensor least_squares(const Tensor& a, const Tensor& b, On stream);

// The rest throw NumericalError if the library's iteration does not converge.

/// a = u·diag(s)·vt
struct Svd {
  Tensor u;   ///< [m, k], with orthonormal columns
  Tensor s;   ///< [k], the largest first
  Tensor vt;  ///< [k, n], with orthonormal rows
};
TIDEMARK_API Svd svd(const Tensor& a, On stream);
TIDEMARK_API Tensor singular_values(const Tensor& a, On stream);

/// a·vectors = vectors·diag(values)
struct SymmetricEigen {
  Tensor values;   ///< [n], the least first
  Tensor vectors;  ///< [n, n], with orthonormal columns
};
/// Only the lower triangle of a[n, n] counts, for both of these.
TIDEMARK_API SymmetricEigen symmetric_eigen(const Tensor& a, On stream);
TIDEMARK_API Tensor symmetric_eigenvalues(const Tensor& a, On stream);

}  // namespace tidemark::ops
