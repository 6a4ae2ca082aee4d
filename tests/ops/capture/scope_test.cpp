// Under a capture scope an op behaves as it does in a capture, but its work runs. So these need no GPU.

#include <cmath>

#include "tidemark/checks.hpp"
#include "tidemark/ops.hpp"
#include "tidemark/workspace.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(OpsInACaptureScope);

TEST_P(OpsInACaptureScope, TakeNothingFromAWorkspace) {
  const Tensor a = make({{2, 2}, {1, 2, 3, 4}});
  const GraphMemory memory = runtime().make_graph_memory();
  const Workspace workspace{runtime(), "step"};
  Tensor sums;
  {
    const WorkspaceScope cycle = workspace.enter(stream());
    const CaptureScope scope = memory.capture(stream());
    sums = ops::sum(ops::matmul(a, a, stream()), 0, stream());
  }
  EXPECT_TRUE(near(sums, {{2}, {22, 32}}));
}

TEST_P(OpsInACaptureScope, AreNeitherTimedNorCheckedForNaN) {
  ops::configure(runtime(), {.device_timing = ops::DeviceTiming::every_call});
  set_finite_checks(runtime(), true);
  const Tensor x = make({{1}, {-1}});
  const GraphMemory memory = runtime().make_graph_memory();
  Tensor root;
  {
    const CaptureScope scope = memory.capture(stream());
    root = ops::sqrt(x, stream());
  }
  EXPECT_TRUE(std::isnan(ops::item<float>(root)));
  EXPECT_THAT(ops::stats(runtime()).device_times, testing::IsEmpty());
  EXPECT_THROW(ops::sqrt(x, stream()), CheckFailed);
}

TEST_P(OpsInACaptureScope, RefuseToWaitForAResult) {
  const Tensor a = make({{2, 2}, {4, 0, 0, 9}});
  const GraphMemory memory = runtime().make_graph_memory();
  {
    const CaptureScope scope = memory.capture(stream());
    const auto refused = is_refused("cannot be captured in a graph");
    EXPECT_THAT([&] { ops::cholesky(a, stream()); }, refused);
    EXPECT_THAT([&] { ops::solve(a, a, stream()); }, refused);
    EXPECT_THAT([&] { ops::qr(a, stream()); }, refused);
    EXPECT_THAT([&] { ops::singular_values(a, stream()); }, refused);
    EXPECT_THAT([&] { ops::item<float>(ops::sum(a, stream())); }, is_refused("during a graph capture"));
  }
  EXPECT_TRUE(near(ops::cholesky(a, stream()), {{2, 2}, {2, 0, 0, 3}}));
}

TEST_P(OpsInACaptureScope, LeaveAResultOfTheGraphToTheGraph) {
  const GraphMemory memory = runtime().make_graph_memory();
  const Tensor x = make({{2}, {1, 2}});
  Tensor y;
  {
    const CaptureScope scope = memory.capture(stream());
    y = ops::add(x, 1, stream());
  }
  EXPECT_TRUE(near(ops::negate(std::move(y), stream()), {{2}, {-2, -3}}));
  EXPECT_EQ(ops::stats(runtime()).reused_temporaries, 0);
}

}  // namespace
}  // namespace tidemark::test
