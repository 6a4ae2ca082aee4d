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
  /// For a finite matrix. The first pivot that is 0, counting from 1. The factors are complete even then.
  virtual int getrf(const View& a, const View& pivots) = 0;
  virtual void getrs(const View& factors, const View& pivots, const View& b) = 0;

  /// On the lower triangle. The order of the first leading block that is not positive definite.
  virtual int potrf(const View& a) = 0;

  // For these two, `a` is finite, and a positive result says that the iteration did not converge.

  /// Thin, for a matrix that is not wide. Without vectors, u and vt have their layouts but null data.
  virtual int gesvd(const View& a, const View& u, const View& s, const View& vt) = 0;
  /// On the lower triangle.
  virtual int syevd(const View& a, const View& values, bool with_vectors) = 0;
};

}  // namespace tidemark::ops
