#pragma once

#include <cstdint>

#include "backends/interface/provider.hpp"
#include "tensor/view.hpp"

namespace tidemark::ops {

constexpr bool is_16_bit(ElementType type) { return type == ElementType::f16 || type == ElementType::bf16; }

/// BLAS in its own terms: columns are dense, and no size is 0. Every routine takes f64 and f32.
class Blas : public Family {
 public:
  enum class Routine : std::uint8_t { axpy, scal, copy, swap, dot, asum, nrm2, iamax, gemv, gemm, trsm };

  /// `data` is the lowest address, so it is the last element's if the step is negative. The step is positive for a
  /// routine with one vector, and is 0 only in what axpy, copy and dot read.
  struct Vector {
    void* data;
    Index step;
  };

  struct Matrix {
    void* data;
    Index leading;            ///< from one stored column to the next
    bool transposed = false;  ///< whether the stored columns are its rows. An output's never are.
    Index batch_step = 0;     ///< to the next matrix of a batch; never negative
  };

  /// `count` products of [m, k] and [k, n].
  struct Products {
    Index m;
    Index n;
    Index k;
    Index count;
  };

  /// How a triangular matrix multiplies the unknowns.
  struct Triangular {
    bool on_left;
    bool lower;  ///< as it is stored
    bool unit_diagonal;
  };

  /// Whether the routine takes f16 and bf16 too, computing in f32.
  virtual bool takes_16_bits(Routine routine) const = 0;

  virtual void axpy(ElementType type, Index n, double alpha, Vector x, Vector y) = 0;
  virtual void scal(ElementType type, Index n, double alpha, Vector x) = 0;
  virtual void copy(ElementType type, Index n, Vector x, Vector y) = 0;
  virtual void exchange(ElementType type, Index n, Vector x, Vector y) = 0;

  // `result` is one element in the device's memory. It is f32 for 16-bit data; iamax's is an i64 that counts from 0.
  virtual void dot(ElementType type, Index n, Vector x, Vector y, void* result) = 0;
  virtual void asum(ElementType type, Index n, Vector x, void* result) = 0;
  virtual void nrm2(ElementType type, Index n, Vector x, void* result) = 0;
  virtual void iamax(ElementType type, Index n, Vector x, void* result) = 0;

  /// The rows and columns are a's as it is stored.
  virtual void gemv(ElementType type, Index rows, Index columns, double alpha, Matrix a, Vector x, double beta,
                    Vector y) = 0;
  virtual void gemm(ElementType type, Products sizes, double alpha, Matrix a, Matrix b, double beta, Matrix c) = 0;
  /// The rows and columns are b's.
  virtual void trsm(ElementType type, Index rows, Index columns, double alpha, Triangular form, Matrix a, Matrix b) = 0;
};

}  // namespace tidemark::ops
