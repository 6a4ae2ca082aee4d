// What the GPU would be asked to do. A poor choice gives the right result slowly, so no other test would see it.

#include <random>

#include <gmock/gmock.h>

#include "cuda/copier/planner.hpp"
#include "cuda/reducer/planner.hpp"

namespace tidemark::ops {
namespace {

using Direction = Folding::Direction;

/// Only the alignment of its address is looked at.
View view_of(const Layout& layout, ElementType type = ElementType::f32, Index shift = 0) {
  return View{reinterpret_cast<void*>(std::uintptr_t{1} << 40), type}.with_layout(layout, shift);
}

Folding plan_for_matrix(Index rows, Index columns, Index axis, Index shift = 0) {
  const Layout tad = axis == 0 ? Layout{{rows}, {columns}} : Layout{{columns}, {1}};
  return plan_folding({Fold::Kind::sum}, {.first = view_of(tad, ElementType::f32, shift),
                                          .run_length = axis == 0 ? columns : rows,
                                          .run_stride = axis == 0 ? 1 : columns,
                                          .start_count = 1});
}

TEST(Plans, DivisorsAreExact) {
  std::mt19937_64 engine{1};
  const auto any = [&] { return static_cast<Index>(engine() >> (1 + engine() % 63)); };
  for (int round = 0; round < 20'000; ++round) {
    const Index value = std::max<Index>(round < 63 ? Index{1} << round : any(), 1);
    const Divisor divisor{value};
    for (const Index dividend : {any(), value - 1, value, any() / value * value, Index{INT32_MAX}, Index{INT64_MAX}}) {
      ASSERT_EQ(divisor.quotient(dividend), dividend / value) << dividend << " / " << value;
      if (std::max(dividend, value) > INT32_MAX) continue;
      ASSERT_EQ(divisor.quotient(static_cast<std::int32_t>(dividend)), dividend / value) << dividend << " / " << value;
    }
  }
}

TEST(Plans, ANestIsNarrowOnlyIfItsSizeAndStridesAre) {
  const auto is_narrow = [](Index extent, Index stride) {
    Nest<1> nest;
    nest.enclose(extent, {stride});
    nest.enclose(2, {1});
    return nest.narrow;
  };
  EXPECT_TRUE(is_narrow((1 << 30) - 1, INT32_MAX));
  EXPECT_FALSE(is_narrow(1 << 30, 1));
  EXPECT_FALSE(is_narrow(2, -(Index{1} << 32)));
}

TEST(Plans, ACopyMovesTheWidestWordsThatAreAligned) {
  const auto width = [](const Layout& layout, Index shift) {
    return std::get<Move>(plan_copy(view_of(layout, ElementType::f32, shift), view_of(layout)).bulk).width;
  };
  EXPECT_EQ(width(Layout::dense({6, 10}), 0), 16);
  EXPECT_EQ(width({{6, 10}, {10, -1}}, 0), 4);
  EXPECT_EQ(width(Layout::dense({6, 10}), 2), 8);
  EXPECT_EQ(width({{6, 8}, {9, 1}}, 0), 4);

  const CopyPlan odd = plan_fill(view_of(Layout::dense({(1 << 20) + 3})), {});
  EXPECT_EQ(std::get<Move>(odd.bulk).nest.size, 1 << 18);
  EXPECT_EQ(std::get<Move>(odd.tail.value_or(odd.bulk)).nest.size, 3);
}

TEST(Plans, ATransposeGoesInTilesThatFitItsShape) {
  const auto plan = [](Index rows, Index columns, ElementType type) {
    const Dims extents{rows, columns};
    return plan_copy(view_of(Layout::dense(extents, Order::fortran), type), view_of(Layout::dense(extents), type)).bulk;
  };
  EXPECT_EQ(std::get<Transposition>(plan(640, 640, ElementType::f32)).tiles.size, 100);
  EXPECT_EQ(std::get<Transposition>(plan(16, 2560, ElementType::f32)).tiles.size, 10);
  EXPECT_EQ(std::get<Transposition>(plan(2560, 16, ElementType::f32)).tiles.size, 10);
  EXPECT_TRUE(std::get<Transposition>(plan(640, 640, ElementType::f16)).in_pairs);
  EXPECT_FALSE(std::get<Transposition>(plan(641, 640, ElementType::f16)).in_pairs);
  EXPECT_EQ(std::get<Move>(plan(3, 640, ElementType::f32)).nest.loops[0].extent.value(), 3);
}

TEST(Plans, AReductionFollowsMemory) {
  const auto is = [](Direction direction, bool packed) {
    return testing::AllOf(testing::Field(&Folding::direction, direction), testing::Field(&Folding::packed, packed));
  };
  EXPECT_THAT(plan_for_matrix(4096, 4096, 0), is(Direction::across, true));
  EXPECT_THAT(plan_for_matrix(4096, 4096, 0, 1), is(Direction::across, false));
  EXPECT_THAT(plan_for_matrix(4096, 4097, 1, 1), is(Direction::along, true));
  EXPECT_THAT(plan_for_matrix(4096, 2, 1), is(Direction::singly, false));
}

TEST(Plans, ColumnsThatFillOneWaveNeedNoSecondKernel) {
  EXPECT_EQ(plan_for_matrix(16384, 16384, 0).parts, 1);
  EXPECT_EQ(plan_for_matrix(1024, 262144, 0).blocks_per_part.value(), 512);
  EXPECT_GT(plan_for_matrix(16384, 20000, 0).parts, 1);
}

TEST(Plans, ALargeReductionOfAnyShapeFillsTheGpuWithLittleScratch) {
  constexpr Index size = Index{1} << 32;
  for (Index rows = 1; rows <= size; rows *= 2) {
    for (const Index axis : {0, 1}) {
      SCOPED_TRACE(testing::Message{} << rows << " rows, along axis " << axis);
      const Folding plan = plan_for_matrix(rows, size / rows, axis);
      EXPECT_GE(plan.parts * plan.steps_per_part, plan.steps.size);
      EXPECT_LT((plan.parts - 1) * plan.steps_per_part, plan.steps.size);
      EXPECT_GE(plan.parts * plan.blocks_per_part.value(), 512);
      EXPECT_LE((plan.parts - 1) * plan.result_count * Folding::partial_bytes, size / 64);
    }
  }
}

}  // namespace
}  // namespace tidemark::ops
