// A fork or an exit while the host device is inside OpenBLAS, which stops its own threads at both.

#include <chrono>
#include <cstdlib>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/ops/blas.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

/// Calls `interrupt` amid products, and exits with 0 if they are right. A hang ends in SIGALRM.
[[noreturn]] void amid_products(void (*interrupt)()) {
  constexpr Index side = 600;
  alarm(60);
  Runtime runtime{{.device = "host"}};
  const Stream stream = runtime.make_stream();
  const Tensor ones = ops::make_tensor(runtime, ElementType::f32, {side, side});
  ops::fill(ones, 1, stream);
  const Tensor sum = ops::matmul(ones, ones, stream);
  stream.synchronize();
  for (int i = 1; i < 30; ++i) ops::gemm(1, ones, ones, 1, sum, stream);
  std::this_thread::sleep_for(std::chrono::milliseconds{5});
  interrupt();
  _exit(ops::to_vector<Index>(sum) == std::vector<Index>(side * side, 30 * side) ? 0 : 1);
}

void fork_and_wait() {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  waitpid(child, nullptr, 0);
}

void exit_now() { std::exit(0); }  // NOLINT(concurrency-mt-unsafe): that is what is tested

TEST(OpenBlasDeathTest, AForkWaitsForTheCallInProgress) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(amid_products(fork_and_wait), testing::ExitedWithCode(0), "");
}

TEST(OpenBlasDeathTest, TheExitWaitsForTheCallInProgress) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(amid_products(exit_now), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace tidemark::test
