// cuBLASLt's matrices are in Fortran order, so it is asked for Dᵀ = Bᵀ·Aᵀ.

#include "backends/cuda/convolution/matmul.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include <fmt/format.h>

#include "tidemark/units.hpp"

#include "backends/cuda/blas/handle.hpp"

namespace tidemark::ops::convolution {
namespace {

/// What NVIDIA advises for Hopper.
constexpr std::size_t most_matmul_scratch = 32_MiB;

template <class Handle>
using Shared = std::shared_ptr<std::remove_pointer_t<Handle>>;

cudaDataType cuda_type(ElementType type) {
  if (type == ElementType::f16) return CUDA_R_16F;
  return type == ElementType::bf16 ? CUDA_R_16BF : CUDA_R_32F;
}

Shared<cublasLtMatrixLayout_t> describe_matrix(ElementType type, Index rows, Index columns, Index batch,
                                               Matmul::Factor factor) {
  if (factor.transposed) std::swap(rows, columns);
  cublasLtMatrixLayout_t raw = nullptr;
  TIDEMARK_VENDOR(cublasLtMatrixLayoutCreate, &raw, cuda_type(type), static_cast<std::uint64_t>(columns),
                  static_cast<std::uint64_t>(rows), columns);
  Shared<cublasLtMatrixLayout_t> layout{raw, cublasLtMatrixLayoutDestroy};
  const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
    TIDEMARK_VENDOR(cublasLtMatrixLayoutSetAttribute, raw, name, &value, sizeof value);
  };
  if (batch > 1) {
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batch));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, factor.shared ? 0 : rows * columns);
  }
  return layout;
}

Shared<cublasLtMatmulDesc_t> describe_product(const Matmul& matmul) {
  cublasLtMatmulDesc_t raw = nullptr;
  TIDEMARK_VENDOR(cublasLtMatmulDescCreate, &raw, matmul.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,
                  CUDA_R_32F);
  Shared<cublasLtMatmulDesc_t> product{raw, cublasLtMatmulDescDestroy};
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    TIDEMARK_VENDOR(cublasLtMatmulDescSetAttribute, raw, name, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, matmul.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set(CUBLASLT_MATMUL_DESC_TRANSB, matmul.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  if (matmul.epilogue) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        matmul.epilogue->is_relu() ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS);
    // The heuristics look only at how this address is aligned.
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, std::uintptr_t{widest_access});
  }
  return product;
}

Shared<cublasLtMatmulPreference_t> describe_preference(std::size_t most_scratch) {
  cublasLtMatmulPreference_t raw = nullptr;
  TIDEMARK_VENDOR(cublasLtMatmulPreferenceCreate, &raw);
  Shared<cublasLtMatmulPreference_t> preference{raw, cublasLtMatmulPreferenceDestroy};
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    TIDEMARK_VENDOR(cublasLtMatmulPreferenceSetAttribute, raw, name, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{most_scratch});
  // The other schemes round partial sums to the result's type.
  set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(name, std::uint32_t{widest_access});
  }
  return preference;
}

}  // namespace

std::vector<MatmulPlan> plans_for(const Matmul& matmul, cublasLtHandle_t handle, std::size_t scratch_limit,
                                  std::size_t breadth) {
  if (matmul.epilogue && !matmul.epilogue->is_relu() && !matmul.epilogue->is_identity()) return {};
  const auto product = describe_product(matmul);
  const auto a = describe_matrix(matmul.type, matmul.m, matmul.k, matmul.batch, matmul.a);
  const auto b = describe_matrix(matmul.type, matmul.k, matmul.n, matmul.batch, matmul.b);
  const auto d = describe_matrix(matmul.result_type, matmul.m, matmul.n, matmul.batch, {});

  const std::size_t most_scratch = std::min(scratch_limit, most_matmul_scratch);
  std::vector<cublasLtMatmulHeuristicResult_t> suggested(breadth);
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle, product.get(), b.get(), a.get(), d.get(),
                                                               d.get(), describe_preference(most_scratch).get(),
                                                               static_cast<int>(breadth), suggested.data(), &count);
  suggested.resize(status == CUBLAS_STATUS_SUCCESS ? static_cast<std::size_t>(count) : 0);

  std::vector<MatmulPlan> plans;
  for (const cublasLtMatmulHeuristicResult_t& each : suggested) {
    const auto run = [=, has_bias = matmul.epilogue.has_value()](const void* a_data, const void* b_data, void* d_data,
                                                                 const Operands& operands) {
      constexpr float one = 1;
      constexpr float zero = 0;
      if (has_bias) {
        TIDEMARK_VENDOR(cublasLtMatmulDescSetAttribute, product.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                        static_cast<const void*>(&operands.bias), sizeof operands.bias);
      }
      TIDEMARK_VENDOR(cublasLtMatmul, handle, product.get(), &one, b_data, b.get(), a_data, a.get(), &zero, d_data,
                      d.get(), d_data, d.get(), &each.algo, operands.scratch, each.workspaceSize, operands.stream);
    };
    // The ranking depends on the scratch that was offered.
    plans.push_back({fmt::format("cuBLASLt heuristic {} within {} bytes for a batch of {}", plans.size() + 1,
                                 most_scratch, matmul.batch),
                     each.workspaceSize, run});
  }
  return plans;
}

}  // namespace tidemark::ops::convolution
