#include <cblas.h>

#include "backends/host/blas/openblas.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

CBLAS_TRANSPOSE operation(const Blas::Matrix& matrix) { return matrix.transposed ? CblasTrans : CblasNoTrans; }

void* in_batch(const Blas::Matrix& matrix, ElementType type, Index position) {
  return static_cast<std::byte*>(matrix.data) + position * matrix.batch_step * static_cast<Index>(element_size(type));
}

class HostBlas final : public Blas {
 public:
  explicit HostBlas(Queue& queue) : queue_{queue} {}

  bool takes_16_bits(Routine /*routine*/) const override { return false; }

  void axpy(ElementType type, Index n, double alpha, Vector x, Vector y) override {
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_saxpy, cblas_daxpy, n, alpha, x.data, x.step, y.data, y.step);
  }

  void scal(ElementType type, Index n, double alpha, Vector x) override {
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_sscal, cblas_dscal, n, alpha, x.data, x.step);
  }

  void copy(ElementType type, Index n, Vector x, Vector y) override {
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_scopy, cblas_dcopy, n, x.data, x.step, y.data, y.step);
  }

  void exchange(ElementType type, Index n, Vector x, Vector y) override {
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_sswap, cblas_dswap, n, x.data, x.step, y.data, y.step);
  }

  void dot(ElementType type, Index n, Vector x, Vector y, void* result) override {
    TIDEMARK_OPENBLAS(queue_, type, result, cblas_sdot, cblas_ddot, n, x.data, x.step, y.data, y.step);
  }

  void asum(ElementType type, Index n, Vector x, void* result) override {
    TIDEMARK_OPENBLAS(queue_, type, result, cblas_sasum, cblas_dasum, n, x.data, x.step);
  }

  void nrm2(ElementType type, Index n, Vector x, void* result) override {
    TIDEMARK_OPENBLAS(queue_, type, result, cblas_snrm2, cblas_dnrm2, n, x.data, x.step);
  }

  void iamax(ElementType type, Index n, Vector x, void* result) override {
    static_assert(sizeof(CBLAS_INDEX) == sizeof(Index));
    TIDEMARK_OPENBLAS(queue_, type, result, cblas_isamax, cblas_idamax, n, x.data, x.step);
  }

  void gemv(ElementType type, Index rows, Index columns, double alpha, Matrix a, Vector x, double beta,
            Vector y) override {
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_sgemv, cblas_dgemv, CblasColMajor, operation(a), rows, columns,
                      alpha, a.data, a.leading, x.data, x.step, beta, y.data, y.step);
  }

  void gemm(ElementType type, Products sizes, double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
    for (Index i = 0; i < sizes.count; ++i) {
      TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_sgemm, cblas_dgemm, CblasColMajor, operation(a), operation(b),
                        sizes.m, sizes.n, sizes.k, alpha, in_batch(a, type, i), a.leading, in_batch(b, type, i),
                        b.leading, beta, in_batch(c, type, i), c.leading);
    }
  }

  void trsm(ElementType type, Index rows, Index columns, double alpha, Triangular form, Matrix a, Matrix b) override {
    const CBLAS_SIDE side = form.on_left ? CblasLeft : CblasRight;
    const CBLAS_UPLO triangle = form.lower ? CblasLower : CblasUpper;
    const CBLAS_DIAG diagonal = form.unit_diagonal ? CblasUnit : CblasNonUnit;
    TIDEMARK_OPENBLAS(queue_, type, nullptr, cblas_strsm, cblas_dtrsm, CblasColMajor, side, triangle, operation(a),
                      diagonal, rows, columns, alpha, a.data, a.leading, b.data, b.leading);
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Blas> make_blas(Queue& queue) { return std::make_unique<HostBlas>(queue); }

}  // namespace tidemark::ops
