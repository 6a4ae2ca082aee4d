#include <utility>

#include "tidemark/workspace.hpp"

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

TIDEMARK_OP_SUITE(Reuse);

Tensor temporary(OpTest& test) { return test.make({{2, 2}, {1, 2, 3, 4}}); }
std::uint64_t reuses(OpTest& test) { return ops::stats(test.runtime()).reused_temporaries; }
std::uint64_t id_of(const Tensor& tensor) { return tensor.buffer() ? tensor.buffer()->info().id : 0; }

TEST_P(Reuse, ATemporaryBecomesTheResult) {
  Tensor x = temporary(*this);
  const Tensor row = make({{2}, {10, 20}});
  const std::uint64_t id = id_of(x);
  x = ops::negate(ops::subtract(row, ops::add(std::move(x), 1, stream()), stream()), stream());
  EXPECT_EQ(id_of(x), id);
  EXPECT_EQ(reuses(*this), 3U);
  EXPECT_THAT(values_of(x).data, ElementsAre(-8, -17, -6, -15));
}

TEST_P(Reuse, ATransposedTemporaryDoesToo) {
  Tensor x = temporary(*this).transpose();
  EXPECT_THAT(values_of(ops::add(std::move(x), 1, stream())).data, ElementsAre(2, 4, 3, 5));
  EXPECT_EQ(reuses(*this), 1U);
}

TEST_P(Reuse, ASecondHandleOrAViewPreventsIt) {
  const Tensor x = temporary(*this);
  EXPECT_NE(id_of(ops::add(x, 1, stream())), id_of(x));
  EXPECT_THAT(values_of(x).data, ElementsAre(1, 2, 3, 4));

  Tensor y = temporary(*this);
  const Tensor row = y.select(0, 1);
  ops::add(std::move(y), 1, stream());
  EXPECT_THAT(values_of(row).data, ElementsAre(3, 4));
  EXPECT_EQ(reuses(*this), 0U);
}

TEST_P(Reuse, AnOpenAccessPreventsIt) {
  Tensor x;
  const auto access = [&] {
    const auto buffer = runtime().buffer<float>(2, {.zeroed = true});
    x = buffer;
    return buffer.read(host);
  }();
  EXPECT_THAT(values_of(ops::add(std::move(x), 1, stream())).data, ElementsAre(1, 1));
  EXPECT_EQ(access[0], 0);
  EXPECT_EQ(reuses(*this), 0U);
}

TEST_P(Reuse, AConstantOrAWrappedPointerIsLeftAlone) {
  const auto buffer = runtime().buffer<float>(2, {.zeroed = true});
  {
    const auto access = buffer.write(stream());
    ops::add(Tensor::wrap(access.data(), ElementType::f32, ops::Layout::dense({2})), 1, stream());
  }
  EXPECT_THAT(values_of(buffer).data, ElementsAre(0, 0));

  Tensor frozen = [&] {
    const auto constant = runtime().buffer<float>(2, {.zeroed = true});
    constant.freeze(stream());
    return Tensor{constant};
  }();
  EXPECT_THAT(values_of(ops::add(std::move(frozen), 1, stream())).data, ElementsAre(1, 1));
  EXPECT_EQ(reuses(*this), 0U);
}

TEST_P(Reuse, ItMustBeTheWholeResultAndFillItsBuffer) {
  const Tensor large = temporary(*this);
  EXPECT_THAT(values_of(ops::add(make({{2}, {1, 2}}), large, stream())).data, ElementsAre(2, 4, 4, 6));
  Tensor part = temporary(*this).select(0, 0);
  EXPECT_THAT(values_of(ops::negate(std::move(part), stream())).data, ElementsAre(-1, -2));
  Tensor repeated = temporary(*this).select(0, 0).broadcast_to({2, 2});
  EXPECT_THAT(values_of(ops::add(std::move(repeated), large, stream())).data, ElementsAre(2, 4, 4, 6));
  EXPECT_EQ(reuses(*this), 0U);
}

TEST_P(Reuse, ItWorksInsideAWorkspace) {
  const Tensor x = temporary(*this);
  const Workspace workspace{runtime(), "step"};
  for (std::uint64_t cycle = 1; cycle <= 3; ++cycle) {
    const WorkspaceScope scope = workspace.enter(stream());
    EXPECT_THAT(values_of(ops::add(ops::multiply(x, x, stream()), x, stream())).data, ElementsAre(2, 6, 12, 20));
    EXPECT_EQ(reuses(*this), cycle);
  }
}

TEST_P(Reuse, AResultMadeOutsideAWorkspaceOutlivesIt) {
  const Tensor x = temporary(*this);
  const Workspace workspace{runtime(), "step"};
  Tensor kept;
  {
    const WorkspaceScope scope = workspace.enter(stream());
    Tensor squares = ops::multiply(x, x, stream());
    const OutsideWorkspaces outside;
    kept = ops::negate(std::move(squares), stream());
  }
  EXPECT_THAT(values_of(kept).data, ElementsAre(-1, -4, -9, -16));
}

}  // namespace
}  // namespace tidemark::test
