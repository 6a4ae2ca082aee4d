#pragma once

#include <cstdint>

#include "tidemark/api.hpp"
#include "tidemark/ops/on.hpp"
#include "tidemark/ops/tensor.hpp"

// BLAS: cuBLAS on a GPU, and OpenBLAS on the host. None of these waits for the device.
//
// An op's operands have one type, which is f64, f32, f16 or bf16. 16-bit data is computed in f32, in a counted copy
// where the library has no routine for it. OpenBLAS takes no size or stride of 2^31 or more: that throws SystemError.
namespace tidemark::ops {

// Level 1. The operands have any rank, and equal extents. For a vector with an increment, pass `strided`.

/// y = alpha·x + y
TIDEMARK_API void axpy(double alpha, const Tensor& x, const Tensor& y, On stream);
/// x = alpha·x
TIDEMARK_API void scal(double alpha, const Tensor& x, On stream);
/// y = x. Unlike `copy`, it neither converts nor broadcasts.
TIDEMARK_API void blas_copy(const Tensor& x, const Tensor& y, On stream);
/// Exchanges the elements. The two may be the same, but may not overlap in any other way.
TIDEMARK_API void swap(const Tensor& x, const Tensor& y, On stream);

// These three give a tensor with no axes, which is f32 for 16-bit data, and 0 if there are no elements.

/// The sum of x·y.
TIDEMARK_API Tensor dot(const Tensor& x, const Tensor& y, On stream);
/// The sum of |x|.
TIDEMARK_API Tensor asum(const Tensor& x, On stream);
/// The root of the sum of x², even where that sum would overflow.
TIDEMARK_API Tensor nrm2(const Tensor& x, On stream);

/// Where the first of the largest |x| is, counting from 0 in C order, as an i64 with no axes. There must be an element.
/// If one is NaN, it may be any position.
TIDEMARK_API Tensor iamax(const Tensor& x, On stream);

// Levels 2 and 3. For a transpose, pass that view. A matrix is used as it lies if its rows or its columns are dense and
// follow each other, as in C order, Fortran order and any block of those. If beta is 0, the output is not read.

/// y = alpha·a·x + beta·y, for a[m, n], x[n] and y[m].
TIDEMARK_API void gemv(double alpha, const Tensor& a, const Tensor& x, double beta, const Tensor& y, On stream);

/// c = alpha·a·b + beta·c, for a[…, m, k], b[…, k, n] and c[…, m, n]. The leading axes are a batch, and those of a and
/// b are broadcast to c's. On a GPU, f32 is rounded to TF32 if Settings::tf32 allows it.
TIDEMARK_API void gemm(double alpha, const Tensor& a, const Tensor& b, double beta, const Tensor& c, On stream);

/// a·b as a new tensor in C order, by NumPy's rules: the batches are broadcast together, and a vector stands for a row
/// of a or a column of b, whose axis the result lacks.
TIDEMARK_API Tensor matmul(const Tensor& a, const Tensor& b, On stream);

enum class Triangle : std::uint8_t { lower, upper };
enum class Diagonal : std::uint8_t {
  stored,
  unit,  ///< taken to be all ones
};

/// Replaces b[n] or b[n, r] with the x for which a·x = alpha·b. Only that triangle of a[n, n] counts, and a zero on its
/// diagonal gives Inf or NaN. For x·a = alpha·b, pass the transposes of both, and name the other triangle.
TIDEMARK_API void trsm(double alpha, const Tensor& a, Triangle triangle, Diagonal diagonal, const Tensor& b, On stream);

}  // namespace tidemark::ops
