#include <numeric>
#include <random>

#include "ops/core/buffer_of.hpp"
#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using ops::Layout;
using ops::Order;
using testing::ElementsAre;

class TensorViews : public testing::Test {
 protected:
  /// Each element holds its own offset.
  Tensor counting(const Dims& extents) {
    std::vector<int> values(static_cast<std::size_t>(Layout::dense(extents).size()));
    std::iota(values.begin(), values.end(), 0);
    return ops::from_values(runtime, values, extents);
  }

  /// Some view of a 4 × 6 × 6 tensor.
  Tensor random_view(Tensor view) {
    const auto below = [&](Index bound) { return std::uniform_int_distribution<Index>{0, bound - 1}(engine); };
    for (int step = 0; step < 3; ++step) {
      const Index axis = below(3);
      const Index begin = below(view.extent(axis));
      if (below(2) == 0) view = view.slice(axis, begin, begin + 1 + below(view.extent(axis) - begin), 1 + below(2));
      if (below(4) == 0) view = view.flip(axis);
      if (below(4) == 0) view = view.transpose(axis, below(3));
    }
    return view;
  }

  Runtime runtime{{.device = "host"}};
  std::mt19937 engine{1};
};

std::vector<int> ints(const Tensor& tensor) { return ops::to_vector<int>(tensor); }

TEST_F(TensorViews, BothOrdersLieOverTheSameBuffer) {
  const Buffer<int> buffer = runtime.buffer<int>(6);
  const Tensor rows{buffer, {2, 3}};
  const Tensor columns{buffer, {2, 3}, Order::fortran};
  std::ranges::copy(std::array{0, 1, 2, 3, 4, 5}, buffer.overwrite(host).begin());
  EXPECT_THAT(ints(rows), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(ints(columns), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_EQ(to_string(columns), "i32[2, 3]");
  EXPECT_EQ(columns.strides(), (Dims{1, 2}));
}

TEST_F(TensorViews, OffsetsOfNestedViewsAddUp) {
  const Tensor x = counting({4, 5});
  EXPECT_THAT(ints(x.slice(0, 1, 4, 2).slice(-1, 2, 4)), ElementsAre(7, 8, 17, 18));
  EXPECT_THAT(ints(x.slice(0, 1, 4).select(1, 3).flip(0)), ElementsAre(18, 13, 8));
  EXPECT_THAT(ints(x.transpose().select(0, 1)), ElementsAre(1, 6, 11, 16));
  EXPECT_THAT(ints(x.diagonal()), ElementsAre(0, 6, 12, 18));
  EXPECT_THAT(ints(x.select(0, 1).slice(0, 0, 2).broadcast_to({2, 2})), ElementsAre(5, 6, 5, 6));
  EXPECT_THAT(ints(counting({2, 1, 2}).permute({2, -2, 0})), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(ints(ops::strided(buffer_of(x).view(10, 10), 9, 3, -4)), ElementsAre(19, 15, 11));
  EXPECT_EQ(x.slice(0, 4, 4).size(), 0);
  EXPECT_EQ(x.slice(0, 0, 4, INT64_MAX).extent(0), 1);
}

TEST_F(TensorViews, WhatDoesNotFitIsRefused) {
  const Tensor x = counting({4, 5});
  const AnyBuffer buffer = buffer_of(x);
  EXPECT_THAT([&] { x.slice(1, 2, 6); }, is_refused("i32[4, 5] has no slice from 2 to 6 in steps of 1 along axis 1"));
  EXPECT_THAT([&] { x.slice(1, 0, 2, 0); }, is_refused("in steps of 0"));
  EXPECT_THAT([&] { x.select(0, 4); }, is_refused("has no index 4 along axis 0"));
  EXPECT_THAT([&] { x.flip(-3); }, is_refused("the extents [4, 5] have no axis -3"));
  EXPECT_THAT([&] { x.permute({0, -2}); }, is_refused("must name each axis once"));
  EXPECT_THAT([&] { x.broadcast_to({8, 5}); }, is_refused("cannot be broadcast to [8, 5]"));
  EXPECT_THAT([&] { Tensor(buffer, {3, 7}); }, is_refused("has 21 elements, and its buffer has 20"));
  EXPECT_THAT([&] { ops::strided(buffer, 1, 3, -1); }, is_refused("reaches elements -1 to 1 of a buffer that has 20"));
  EXPECT_THAT([&] { ops::strided(buffer, 0, 3, 10); }, is_refused("reaches elements 0 to 20"));
  EXPECT_THAT([&] { Tensor(buffer, 0, {{2, 2}, {1}}); }, is_refused("are not one for each"));
  EXPECT_THAT([&] { Dims({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, is_refused("at most 8 axes"));
  EXPECT_THAT([&] { Tensor::wrap(nullptr, ElementType::f32, Layout::dense({1})); }, is_refused("null"));
}

TEST_F(TensorViews, NoArithmeticOverflowsIntoAnAcceptedView) {
  const AnyBuffer buffer = buffer_of(counting({4}));
  EXPECT_THAT([&] { Layout::dense({Index{1} << 32, Index{1} << 32}); }, is_refused("larger than any memory"));
  EXPECT_THAT([&] { Layout::dense({-2, -2}); }, is_refused("negative"));
  EXPECT_THAT([&] { ops::strided(buffer, 0, 5, Index{1} << 62); }, is_refused("beyond any memory"));
  EXPECT_THAT([&] { ops::strided(buffer, 0, 2, INT64_MIN); }, is_refused("beyond any memory"));
  EXPECT_THAT([&] { ops::strided(buffer, INT64_MAX, 2, 1); }, is_refused("cannot have the offset"));
  const Tensor large = ops::make_tensor(runtime, ElementType::u8, {3, Index{1} << 31});
  EXPECT_EQ(large.select(0, 2).slice(0, 5, 6).offset(), (Index{1} << 32) + 5);
}

TEST_F(TensorViews, LayoutsCompareByWhatTheyReach) {
  EXPECT_EQ((Layout{{1, 3}, {99, 1}}), Layout::dense({1, 3}));
  EXPECT_EQ(Layout::dense({0, 3}, Order::fortran), Layout::dense({0, 3}));
  EXPECT_NE(Layout::dense({2, 3}, Order::fortran), Layout::dense({2, 3}));
  const Layout channels_last{{2, 3, 4}, {12, 1, 3}};
  EXPECT_TRUE(channels_last.is_packed());
  EXPECT_FALSE(channels_last.is_dense(Order::c) || channels_last.is_dense(Order::fortran));
  EXPECT_EQ(Layout::dense_like({{2, 3, 4}, {100, -2, 7}}), channels_last);
  EXPECT_FALSE((Layout{{2, 2}, {1, 1}}).is_unique());
  EXPECT_FALSE((Layout{{2, 2}, {3, 0}}).is_packed());
}

TEST_F(TensorViews, ReshapingGivesAViewExactlyWhenStridesCanExpressIt) {
  const Tensor whole = counting({4, 6, 6});
  for (int round = 0; round < 500; ++round) {
    const Tensor view = random_view(whole);
    const std::vector<int> offsets = ints(view);
    for (Index rows = 1; rows <= view.size(); ++rows) {
      if (view.size() % rows != 0) continue;
      const Index columns = view.size() / rows;
      const auto at = [&](Index i) { return offsets[static_cast<std::size_t>(i % view.size())] - offsets[0]; };
      bool regular = true;
      for (Index i = 0; i < view.size(); ++i)
        regular = regular && at(i) == i / columns * at(columns) + i % columns * at(1);

      const std::optional<Layout> reshaped = view.layout().reshaped({rows, 1, columns});
      ASSERT_EQ(reshaped.has_value(), regular) << to_string(view) << to_string(view.strides()) << " in rows " << rows;
      ASSERT_EQ(reshaped ? ints(view.with_layout(*reshaped)) : offsets, offsets);
    }
  }
}

TEST_F(TensorViews, ACopyBetweenAnyTwoViewsOfOneBufferReadsBeforeItWrites) {
  const Stream stream = runtime.make_stream();
  for (int round = 0; round < 300; ++round) {
    const Tensor whole = counting({4, 6, 6});
    Tensor from = random_view(whole);
    Tensor to = random_view(whole);
    for (Index axis = 0; axis < 3; ++axis) {
      const Index common = std::min(from.extent(axis), to.extent(axis));
      from = from.slice(axis, 0, common);
      to = to.slice(axis, 0, common);
    }
    std::vector<int> expected = ints(whole);
    const std::vector<int> sources = ints(from);
    const std::vector<std::size_t> targets = ops::to_vector<std::size_t>(to);
    for (std::size_t i = 0; i < sources.size(); ++i) expected[targets[i]] = sources[i];
    ops::copy(from, to, stream);
    ASSERT_EQ(ints(whole), expected) << "round " << round;
  }
}

TEST_F(TensorViews, AMoveLeavesAnEmptyTensor) {
  Tensor from = counting({2});
  const Tensor to = std::move(from);
  EXPECT_THAT(ints(to), ElementsAre(0, 1));
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move): that state is what is tested
  EXPECT_TRUE(from.size() == 0 && !from.buffer());
}

}  // namespace
}  // namespace tidemark::test
