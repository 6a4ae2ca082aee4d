#pragma once

#include <cstdint>

#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

/// LAPACK's routines, which work in place. A matrix is f64 or f32, has dense columns that lie `stride(1)` apart, and
/// has extents from 1 to 2^31 − 1. For orgqr and ormqr its size is within that too.
///
/// Those that return an `int` wait for the stream: it is a positive `info` for what the matrix's values do not allow,
/// or else 0. A negative `info` throws SystemError. The other routines need not wait, so an op that ends with one of
/// them calls `wait`.
class Lapack : public Family {
 public:
  /// What getrf, gesv, gesvd and syevd return if `a`, which has no gaps, holds NaN or Inf. On those an iteration may
  /// run to its limit, which can take very long, and cuSOLVER's getrf may give factors that are finite and wrong.
  static constexpr int not_finite = -1;

  enum class Part : std::uint8_t { below_diagonal, above_diagonal };

  /// Until the `info` of every routine so far has been checked.
  virtual void wait() = 0;

  /// Sets that part to 0. It has no `info`.
  virtual void clear(const View& a, Part part) = 0;

  virtual void geqrf(const View& a, const View& tau) = 0;
  /// Turns one reflector in each column into Q.
  virtual void orgqr(const View& reflectors, const View& tau) = 0;
  /// b = Q·b or Qᵀ·b, with one reflector in each column.
  virtual void ormqr(const View& reflectors, const View& tau, bool transposed, const View& b) = 0;

  /// The integer type of the pivots, which count from 1.
  virtual ElementType pivot_type() const = 0;
  /// The first pivot that is 0, counting from 1. The factors are complete even then.
  virtual int getrf(const View& a, const View& pivots) = 0;
  /// As getrf, and if that gives 0, b is replaced with a⁻¹·b.
  virtual int gesv(const View& a, const View& pivots, const View& b) = 0;

  /// On the lower triangle. The order of the first leading block that is not positive definite.
  virtual int potrf(const View& a) = 0;

  // For these two, a positive result says that the iteration did not converge.

  /// Thin, for a matrix that is not wide. Without vectors, u and vt have their layouts but null data.
  virtual int gesvd(const View& a, const View& u, const View& s, const View& vt) = 0;
  /// On the lower triangle.
  virtual int syevd(const View& a, const View& values, bool with_vectors) = 0;
};

}  // namespace tidemark::ops
