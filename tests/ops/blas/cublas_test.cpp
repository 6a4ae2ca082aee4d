// What cuBLAS itself does, where the ops are built around that.

#include <cmath>

#include <cublas_v2.h>

#include "tidemark/cuda.hpp"

#include "ops/blas/direct_call.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

class Cublas : public DirectCallTest {
 public:
  cublasHandle_t handle() {
    if (handle_ == nullptr) {
      cublasHandle_t made = nullptr;
      EXPECT_EQ(cublasCreate(&made), CUBLAS_STATUS_SUCCESS);
      handle_.reset(made);
      EXPECT_EQ(cublasSetStream(made, native(stream())), CUBLAS_STATUS_SUCCESS);
    }
    return handle_.get();
  }

 private:
  std::unique_ptr<cublasContext, decltype(&cublasDestroy)> handle_{nullptr, cublasDestroy};
};
INSTANTIATE_TEST_SUITE_P(, Cublas, testing::Values("cuda"), [](const auto& each) { return each.param; });

constexpr std::array narrow_types{std::pair{ElementType::f16, CUDA_R_16F}, std::pair{ElementType::bf16, CUDA_R_16BF}};

TEST_P(Cublas, DoesNothingForAnIncrementThatIsNotPositive) {
  const Tensor x = make({{3}, {1, -5, 2}});
  for (const Index increment : {0, -1}) {
    const float alpha = 2;
    float sum = -1;
    float norm = -1;
    Index position = -1;
    auto* const data = address<float>(x);
    EXPECT_EQ(cublasSasum_64(handle(), 3, data, increment, &sum), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(cublasSnrm2_64(handle(), 3, data, increment, &norm), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(cublasIsamax_64(handle(), 3, data, increment, &position), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(cublasSscal_64(handle(), 3, &alpha, data, increment), CUBLAS_STATUS_SUCCESS);
    EXPECT_THAT(after(x), ElementsAre(1, -5, 2));
    EXPECT_EQ(sum, 0);
    EXPECT_EQ(norm, 0);
    EXPECT_EQ(position, 0);
  }
}

TEST_P(Cublas, IamaxCountsFromOne) {
  Index position = 0;
  EXPECT_EQ(cublasIsamax_64(handle(), 3, address<float>(make({{3}, {1, -5, 2}})), 1, &position), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(position, 2);
}

TEST_P(Cublas, AlphaIsAFloatForSixteenBits) {
  for (const auto& [type, data] : narrow_types) {
    const Tensor x = make({{2}, {1, 2}}, type);
    const float alpha = 3;
    const std::uint16_t bits = 0;
    EXPECT_EQ(cublasScalEx_64(handle(), 2, &alpha, CUDA_R_32F, address(x), data, 1, CUDA_R_32F), CUBLAS_STATUS_SUCCESS);
    EXPECT_THAT(after(x), ElementsAre(3, 6));
    EXPECT_EQ(cublasAxpyEx_64(handle(), 2, &bits, data, address(x), data, 1, address(make({{2}, {1, 2}}, type)), data,
                              1, CUDA_R_32F),
              CUBLAS_STATUS_NOT_SUPPORTED);
  }
}

TEST_P(Cublas, ASixteenBitDotOverflows) {
  void* const x = address(make({{2}, {256, 256}}, ElementType::f16));
  Half sum{};
  EXPECT_EQ(cublasDotEx_64(handle(), 2, x, CUDA_R_16F, 1, x, CUDA_R_16F, 1, &sum, CUDA_R_16F, CUDA_R_32F),
            CUBLAS_STATUS_SUCCESS);
  EXPECT_TRUE(std::isinf(sum.to_float()));
}

TEST_P(Cublas, OfTheSixteenBitSumsOnlyAsumGivesF32) {
  for (const auto& [type, data] : narrow_types) {
    void* const x = address(make({{2}, {3, -4}}, type));
    float sum = 0;
    EXPECT_EQ(cublasDotEx_64(handle(), 2, x, data, 1, x, data, 1, &sum, CUDA_R_32F, CUDA_R_32F),
              CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT_EQ(cublasNrm2Ex_64(handle(), 2, x, data, 1, &sum, CUDA_R_32F, CUDA_R_32F), CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT_EQ(cublasAsumEx_64(handle(), 2, x, data, 1, &sum, CUDA_R_32F, CUDA_R_32F), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(sum, 7);
  }
}

}  // namespace
}  // namespace tidemark::test
