// What cuSOLVER itself does, where the ops are built around that.

#include <cmath>

#include <cusolverDn.h>

#include "tidemark/cuda.hpp"

#include "ops/blas/direct_call.hpp"
#include "ops/lapack/algebra.hpp"

namespace tidemark::test {
namespace {

constexpr cudaDataType doubles = CUDA_R_64F;
constexpr cusolverStatus_t success = CUSOLVER_STATUS_SUCCESS;

class Cusolver : public DirectCallTest {
 public:
  /// More than any of these small matrices needs.
  static constexpr int work_size = 1 << 22;
  static constexpr std::size_t work_bytes = work_size * sizeof(double);

  cusolverDnHandle_t handle() {
    if (handle_ == nullptr) {
      cusolverDnHandle_t made = nullptr;
      EXPECT_EQ(cusolverDnCreate(&made), success);
      handle_.reset(made);
      EXPECT_EQ(cusolverDnSetStream(made, native(stream())), success);
    }
    return handle_.get();
  }

  double* work() {
    return address<double>(ops::make_tensor(runtime(), ElementType::f64, {work_size}, {.zeroed = true}));
  }
  int* fresh_info() { return address<int>(info = make({{1}, {0}}, ElementType::i32)); }
  Tensor columns(const Values& values) { return make(values, ElementType::f64, Arrangement::fortran); }

  /// The pivots of a 2 by 2 matrix.
  std::vector<double> getrf(const Tensor& a) {
    const Tensor pivots = make({{2}, {0, 0}}, ElementType::i64);
    const cudaDataType type = a.type() == ElementType::f64 ? doubles : CUDA_R_32F;
    EXPECT_EQ(cusolverDnXgetrf(handle(), nullptr, 2, 2, type, address(a), 2, address<Index>(pivots), type, work(),
                               work_bytes, host_work.data(), work_bytes, fresh_info()),
              success);
    return after(pivots);
  }

  Tensor info;
  std::vector<double> host_work = std::vector<double>(work_size);

 private:
  std::unique_ptr<cusolverDnContext, decltype(&cusolverDnDestroy)> handle_{nullptr, cusolverDnDestroy};
};
INSTANTIATE_TEST_SUITE_P(, Cusolver, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(Cusolver, AWideMatrixHasKReflectors) {
  const Values values = random_values({3, 5}, 1);
  const Tensor a = columns(values);
  const Tensor tau = make({{5}, {9, 9, 9, 9, 9}}, ElementType::f64);
  ASSERT_EQ(cusolverDnXgeqrf(handle(), nullptr, 3, 5, doubles, address(a), 3, doubles, address(tau), doubles, work(),
                             work_bytes, host_work.data(), work_bytes, fresh_info()),
            success);
  const auto set = testing::Le(2);
  EXPECT_THAT(after(tau), testing::ElementsAre(set, set, set, 9, 9));
  const Values packed = values_of(a);
  const Values r = tabulate(3, 5, [&](Index i, Index j) { return i <= j ? at(packed, i, j) : 0; });

  const auto orgqr = [&](int n) {
    const cusolverStatus_t status = cusolverDnDorgqr(handle(), 3, n, 3, address<double>(a), 3, address<double>(tau),
                                                     work(), work_size, fresh_info());
    after(info);
    return status;
  };
  EXPECT_EQ(orgqr(5), CUSOLVER_STATUS_INVALID_VALUE);
  ASSERT_EQ(orgqr(3), success);
  EXPECT_TRUE(near(product(values_of(a.slice(1, 0, 3)), r), values, 1e-12));
}

TEST_P(Cusolver, GesvdRefusesAWideMatrix) {
  const auto gesvd = [&](Index m, Index n) {
    const cusolverStatus_t status =
        cusolverDnXgesvd(handle(), nullptr, 'N', 'N', m, n, doubles, address(columns(random_values({m, n}, 1))), m,
                         doubles, work(), doubles, nullptr, m, doubles, nullptr, n, doubles, work(), work_bytes,
                         host_work.data(), work_bytes, fresh_info());
    after(info);
    return status;
  };
  EXPECT_EQ(gesvd(5, 3), success);
  EXPECT_THAT(gesvd(3, 5), testing::AnyOf(CUSOLVER_STATUS_INVALID_VALUE, CUSOLVER_STATUS_NOT_SUPPORTED));
}

TEST_P(Cusolver, OnlyInfoTellsOfASingularMatrix) {
  EXPECT_THAT(getrf(columns({{2, 2}, {1, 2, 2, 4}})), testing::ElementsAre(2, 2));
  EXPECT_THAT(after(info), testing::ElementsAre(2));
}

TEST_P(Cusolver, GetrfCanLoseANan) {
  const Tensor a = make({{2, 2}, {4, 1, 1, std::nan("")}});
  getrf(a);
  EXPECT_THAT(after(a), testing::Each(testing::Not(testing::IsNan())));
}

}  // namespace
}  // namespace tidemark::test
