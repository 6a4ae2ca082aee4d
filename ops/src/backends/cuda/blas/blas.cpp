#include "backends/cuda/blas/arguments.hpp"
#include "backends/cuda/blas/count_from_zero.hpp"
#include "backends/cuda/blas/handle.hpp"
#include "backends/interface/lazy_provider.hpp"

namespace tidemark::ops {
namespace {

using enum ElementType;

cublasOperation_t operation(const Blas::Matrix& matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

class CudaBlas final : public Blas {
 public:
  explicit CudaBlas(Queue& queue) : queue_{queue}, handle_{queue} {}

  // Its 16-bit dot and nrm2 give only a 16-bit result, which overflows.
  bool takes_16_bits(Routine routine) const override {
    return routine != Routine::dot && routine != Routine::nrm2 && routine != Routine::trsm;
  }

  void axpy(ElementType type, Index n, double alpha, Vector x, Vector y) override {
    cublasHandle_t handle = handle_.for_vectors();
    const Coefficient factor{alpha};
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasAxpyEx_64, handle, n, factor.for_type(type), CUDA_R_32F, x.data, data_type(type), x.step,
                      y.data, data_type(type), y.step, CUDA_R_32F);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasSaxpy_64, cublasDaxpy_64, handle, n, factor, Untyped{x.data}, x.step,
                             Untyped{y.data}, y.step);
    }
  }

  void scal(ElementType type, Index n, double alpha, Vector x) override {
    cublasHandle_t handle = handle_.for_vectors();
    const Coefficient factor{alpha};
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasScalEx_64, handle, n, factor.for_type(type), CUDA_R_32F, x.data, data_type(type), x.step,
                      CUDA_R_32F);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasSscal_64, cublasDscal_64, handle, n, factor, Untyped{x.data}, x.step);
    }
  }

  void copy(ElementType type, Index n, Vector x, Vector y) override {
    cublasHandle_t handle = handle_.for_vectors();
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasCopyEx_64, handle, n, x.data, data_type(type), x.step, y.data, data_type(type), y.step);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasScopy_64, cublasDcopy_64, handle, n, Untyped{x.data}, x.step,
                             Untyped{y.data}, y.step);
    }
  }

  void exchange(ElementType type, Index n, Vector x, Vector y) override {
    cublasHandle_t handle = handle_.for_vectors();
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasSwapEx_64, handle, n, x.data, data_type(type), x.step, y.data, data_type(type), y.step);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasSswap_64, cublasDswap_64, handle, n, Untyped{x.data}, x.step,
                             Untyped{y.data}, y.step);
    }
  }

  void dot(ElementType type, Index n, Vector x, Vector y, void* result) override {
    cublasHandle_t handle = handle_.for_result();
    TIDEMARK_VENDOR_EITHER(type == f32, cublasSdot_64, cublasDdot_64, handle, n, Untyped{x.data}, x.step,
                           Untyped{y.data}, y.step, Untyped{result});
  }

  void asum(ElementType type, Index n, Vector x, void* result) override {
    cublasHandle_t handle = handle_.for_result();
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasAsumEx_64, handle, n, x.data, data_type(type), x.step, result, CUDA_R_32F, CUDA_R_32F);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasSasum_64, cublasDasum_64, handle, n, Untyped{x.data}, x.step,
                             Untyped{result});
    }
  }

  void nrm2(ElementType type, Index n, Vector x, void* result) override {
    cublasHandle_t handle = handle_.for_result();
    TIDEMARK_VENDOR_EITHER(type == f32, cublasSnrm2_64, cublasDnrm2_64, handle, n, Untyped{x.data}, x.step,
                           Untyped{result});
  }

  void iamax(ElementType type, Index n, Vector x, void* result) override {
    cublasHandle_t handle = handle_.for_result();
    auto* const position = static_cast<Index*>(result);
    if (is_16_bit(type)) {
      TIDEMARK_VENDOR(cublasIamaxEx_64, handle, n, x.data, data_type(type), x.step, position);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasIsamax_64, cublasIdamax_64, handle, n, Untyped{x.data}, x.step,
                             position);
    }
    vendor_call<"kernel.count_from_zero">([&] { return count_from_zero(position, native_stream(queue_)); });
  }

  void gemv(ElementType type, Index rows, Index columns, double alpha, Matrix a, Vector x, double beta,
            Vector y) override {
    cublasHandle_t handle = handle_.for_matrices();
    if (is_16_bit(type)) {  // only the batched routines take 16 bits
      TIDEMARK_VENDOR_EITHER(type == f16, cublasHSHgemvStridedBatched_64, cublasTSTgemvStridedBatched_64, handle,
                             operation(a), rows, columns, Coefficient{alpha}, Untyped{a.data}, a.leading, 0,
                             Untyped{x.data}, x.step, 0, Coefficient{beta}, Untyped{y.data}, y.step, 0, 1);
    } else {
      TIDEMARK_VENDOR_EITHER(type == f32, cublasSgemv_64, cublasDgemv_64, handle, operation(a), rows, columns,
                             Coefficient{alpha}, Untyped{a.data}, a.leading, Untyped{x.data}, x.step, Coefficient{beta},
                             Untyped{y.data}, y.step);
    }
  }

  void gemm(ElementType type, Products sizes, double alpha, Matrix a, Matrix b, double beta, Matrix c) override {
    cublasHandle_t handle = handle_.for_matrices();
    const cudaDataType data = data_type(type);
    const Coefficient of_product{alpha};
    const Coefficient of_sum{beta};
    if (sizes.count == 1) {
      TIDEMARK_VENDOR(cublasGemmEx_64, handle, operation(a), operation(b), sizes.m, sizes.n, sizes.k,
                      of_product.for_type(type), a.data, data, a.leading, b.data, data, b.leading,
                      of_sum.for_type(type), c.data, data, c.leading, compute_type(type), CUBLAS_GEMM_DEFAULT);
    } else {
      TIDEMARK_VENDOR(cublasGemmStridedBatchedEx_64, handle, operation(a), operation(b), sizes.m, sizes.n, sizes.k,
                      of_product.for_type(type), a.data, data, a.leading, a.batch_step, b.data, data, b.leading,
                      b.batch_step, of_sum.for_type(type), c.data, data, c.leading, c.batch_step, sizes.count,
                      compute_type(type), CUBLAS_GEMM_DEFAULT);
    }
  }

  void trsm(ElementType type, Index rows, Index columns, double alpha, Triangular form, Matrix a, Matrix b) override {
    cublasHandle_t handle = handle_.for_matrices();
    const cublasSideMode_t side = form.on_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT;
    const cublasFillMode_t triangle = form.lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
    const cublasDiagType_t diagonal = form.unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
    TIDEMARK_VENDOR_EITHER(type == f32, cublasStrsm_64, cublasDtrsm_64, handle, side, triangle, operation(a), diagonal,
                           rows, columns, Coefficient{alpha}, Untyped{a.data}, a.leading, Untyped{b.data}, b.leading);
  }

 private:
  cublasComputeType_t compute_type(ElementType type) const {
    if (type == f64) return CUBLAS_COMPUTE_64F;
    return type == f32 && queue_.settings().tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }

  Queue& queue_;
  CublasHandle handle_;
};

}  // namespace

std::unique_ptr<Blas> make_blas(Queue& queue) { return std::make_unique<CudaBlas>(queue); }

}  // namespace tidemark::ops
