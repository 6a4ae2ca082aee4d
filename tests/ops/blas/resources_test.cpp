// What the ops ask of their library, of memory and of the host's time.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>

#include "tidemark/call_stats.hpp"
#include "tidemark/ops/blas.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(BlasResources);

class BlasOnGpu : public OpTest {};
INSTANTIATE_TEST_SUITE_P(, BlasOnGpu, testing::Values("cuda"), [](const auto& each) { return each.param; });

std::uint64_t calls_to(const std::string& name) {
  const std::vector<CallStats> calls = call_stats();
  const auto found = std::ranges::find(calls, name, &CallStats::name);
  return found == calls.end() ? 0 : found->count;
}

TEST_P(BlasResources, EachTypeReachesItsOwnRoutine) {
  const std::array on_cuda{"cublasDaxpy_64", "cublasSaxpy_64", "cublasAxpyEx_64", "cublasAxpyEx_64"};
  const std::array on_host{"cblas_daxpy", "cblas_saxpy", "cblas_saxpy", "cblas_saxpy"};
  for (std::size_t i = 0; i < floating.size(); ++i) {
    const char* const routine = on_gpu() ? on_cuda.at(i) : on_host.at(i);
    const Tensor x = make({{2}, {1, 2}}, floating.at(i));
    const Tensor y = make({{2}, {10, 20}}, floating.at(i));
    const std::uint64_t before = calls_to(routine);
    ops::axpy(3, x, y, stream());
    EXPECT_THAT(values_of(y).data, testing::ElementsAre(13, 26));
    EXPECT_THAT(values_of(x).data, testing::ElementsAre(1, 2));
    EXPECT_EQ(calls_to(routine), before + 1) << routine;
  }
}

TEST_P(BlasResources, WarmOpsNeitherWaitNorTakeMemoryFromTheDriver) {
  const Tensor a = make(random_values({64, 64}, 1));
  const Tensor c = make(random_values({64, 64}, 2));
  const auto work = [&] {
    ops::axpy(1, a, c, stream());
    ops::gemv(1, a, a.select(0, 0), 1, c.select(0, 0), stream());
    ops::trsm(1, a, ops::Triangle::lower, ops::Diagonal::unit, c, stream());
    return Tensors{ops::dot(a, a, stream()), ops::asum(a, stream()), ops::nrm2(a, stream()), ops::iamax(a, stream()),
                   ops::matmul(a, a, stream())};
  };
  work();
  stream().synchronize();
  const std::size_t reserved = runtime().stats().bytes.reserved;

  std::promise<void> queued;
  std::atomic<bool> held_up = false;
  const auto gate = [&held_up, opened = queued.get_future().share()] {
    held_up = opened.wait_for(std::chrono::seconds{20}) == std::future_status::timeout;
  };
  runtime().device().enqueue(gate, stream().handle());
  work();
  queued.set_value();
  stream().synchronize();
  EXPECT_FALSE(held_up);
  EXPECT_EQ(runtime().stats().bytes.reserved, reserved);
}

TEST_P(BlasResources, ASizeBeyondIntIsNeverCutShort) {
  constexpr Index count = (Index{1} << 32) + 2;
  const Tensor ones = make({{}, {1}}, ElementType::f64).broadcast_to({count});
  const auto sum = [&] { return ops::item<Index>(ops::dot(ones, ones, stream())); };
  if (on_gpu()) {
    EXPECT_EQ(sum(), count);
  } else {
    EXPECT_THAT(sum,
                testing::ThrowsMessage<SystemError>("OpenBLAS takes sizes and strides below 2^31, and not 4294967298"));
  }
}

TEST_P(BlasOnGpu, HugeVectorsAreReachedToTheirEnd) {
  constexpr Index count = (Index{1} << 31) + 5;
  const Tensor x = ops::make_tensor(runtime(), ElementType::f32, {count});
  ops::fill(x, 1, stream());
  ops::fill(x.select(0, count - 2), -3, stream());
  ops::scal(2, x, stream());
  ops::axpy(1, x, x, stream());
  EXPECT_EQ(ops::item<Index>(ops::iamax(x, stream())), count - 2);
  EXPECT_THAT(values_of(ops::clone(x.slice(0, count - 3, count), stream())).data, testing::ElementsAre(4, -12, 4));
}

TEST_P(BlasOnGpu, SixteenBitsAreCopiedOnlyWhereCublasLacksARoutine) {
  for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
    const Tensor x = make(random_values({8, 8}, 1), type);
    const Tensor y = make(random_values({8, 8}, 2), type);
    const auto native = [&] {
      ops::axpy(1, x, y, stream());
      ops::scal(2, x, stream());
      ops::swap(x, y, stream());
      ops::blas_copy(x, y, stream());
      ops::asum(x, stream());
      ops::iamax(x, stream());
      ops::gemv(1, x, x.select(1, 0), 0, y.select(1, 0), stream());
      ops::matmul(x, y, stream());
    };
    EXPECT_EQ(copies_in(native), 0U);
    EXPECT_EQ(copies_in([&] { ops::nrm2(x, stream()); }), 1U);
    EXPECT_EQ(copies_in([&] { ops::dot(x, y, stream()); }), 2U);
  }
}

TEST_P(BlasOnGpu, ModesAreSetOnlyWhenTheyChange) {
  const Tensor x = make(random_values({8, 8}, 1));
  const auto settings_made = [] {
    return calls_to("cublasSetStream") + calls_to("cublasSetPointerMode") + calls_to("cublasSetMathMode") +
           calls_to("cublasSetWorkspace");
  };
  ops::matmul(x, x, stream());
  const std::uint64_t before = settings_made();
  ops::scal(2, x, stream());
  ops::matmul(x, x, stream());
  EXPECT_EQ(settings_made(), before);
  ops::dot(x, x, stream());
  ops::nrm2(x, stream());
  EXPECT_EQ(settings_made(), before + 1);
}

TEST_P(BlasOnGpu, TheWorkspaceComesWithTheFirstMatrixAndKeepsToTheLimit) {
  const Tensor x = make({{2, 2}, {1, 2, 3, 4}});
  const Tensor vector = make({{1 << 20}, std::vector<double>(1 << 20, 1)});
  ops::scal(1, x, stream());
  ops::asum(vector, stream());
  const std::size_t before = runtime().stats().bytes.requested;
  for (const auto& [limit, bytes] : {std::pair<std::size_t, std::size_t>{1_GiB, 32_MiB}, {1_MiB, 1_MiB}, {0, 16_KiB}}) {
    ops::configure(runtime(), {.scratch_limit = limit});
    EXPECT_THAT(values_of(ops::matmul(x, x, stream())).data, testing::ElementsAre(7, 10, 15, 22));
    EXPECT_EQ(ops::item<double>(ops::dot(vector, vector, stream())), 1 << 20);
    EXPECT_EQ(ops::item<double>(ops::asum(vector, stream())), 1 << 20);
    EXPECT_NEAR(ops::item<double>(ops::nrm2(vector, stream())), 1 << 10, 0.01);
    EXPECT_EQ(ops::item<Index>(ops::iamax(vector, stream())), 0);
    EXPECT_EQ(runtime().stats().bytes.requested, before + bytes);
  }
}

TEST_P(BlasOnGpu, APooledHandleLeavesItsOldWorkspaceAlone) {
  const Tensor vector = make({{1 << 20}, std::vector<double>(1 << 20, 1)});
  ops::scal(1, vector, stream());
  const std::size_t before = runtime().stats().bytes.requested;
  const auto with_a_workspace = [&] {
    const Stream passing = runtime().make_stream();
    ops::matmul(vector, vector, passing);
    passing.synchronize();
  };
  with_a_workspace();
  ops::scal(1, vector, stream());  // the vector no longer remembers that stream
  stream().synchronize();
  EXPECT_EQ(runtime().stats().bytes.requested, before);

  const std::uint64_t created = calls_to("cublasCreate");
  const Stream next = runtime().make_stream();
  const Tensor where_it_was = ops::make_tensor(runtime(), ElementType::f32, {8 << 20});
  ops::fill(where_it_was, 1, next);
  next.synchronize();
  EXPECT_EQ(ops::item<double>(ops::dot(vector, vector, next)), 1 << 20);
  EXPECT_EQ(ops::item<double>(ops::asum(where_it_was, next)), 8 << 20);
  EXPECT_EQ(calls_to("cublasCreate"), created);
}

}  // namespace
}  // namespace tidemark::test
