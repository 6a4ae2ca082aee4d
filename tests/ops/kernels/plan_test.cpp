// What the GPU would be asked to do. A poor choice gives the right result slowly, so no other test would see it.

#include <random>

#include <gmock/gmock.h>

#include "backends/cuda/copier/planner.hpp"
#include "backends/cuda/reducer/planner.hpp"

namespace tidemark::ops {
namespace {

using Direction = ReductionPlan::Direction;

/// Only the alignment of its address is looked at.
View view_of(const Layout& layout, ElementType type = ElementType::f32, Index shift = 0) {
  return View{reinterpret_cast<void*>(std::uintptr_t{1} << 40), type}.with_layout(layout, shift);
}

ReductionPlan plan_for_matrix(Index rows, Index columns, Index axis, Index shift = 0) {
  const Layout tad = axis == 0 ? Layout{{rows}, {columns}} : Layout{{columns}, {1}};
  return plan_folding({Fold::Kind::sum}, {.first = view_of(tad, ElementType::f32, shift),
                                          .run_length = axis == 0 ? columns : rows,
                                          .run_stride = axis == 0 ? 1 : columns,
                                          .start_count = 1});
}

/// The copy of a dense matrix to its dense transpose, whose columns then have `rows` elements.
CopyKernel plan_for_transpose(Index rows, Index columns, ElementType type = ElementType::f32) {
  const Dims extents{rows, columns};
  const Layout transposed = Layout::dense(extents, Order::fortran);
  return plan_copy(view_of(Layout::dense(extents), type), view_of(transposed, type)).bulk;
}

Transposition tiles_for(Index rows, Index columns, ElementType type = ElementType::f32) {
  return std::get<Transposition>(plan_for_transpose(rows, columns, type));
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

TEST(Plans, ANestIsNarrowOnlyIfItsSizeAndOffsetsAre) {
  const auto is_narrow = [](Index extent, Index stride) {
    LoopNest<1> nest;
    nest.enclose(extent, {stride});
    nest.enclose(2, {1});
    return nest.narrow;
  };
  EXPECT_TRUE(is_narrow((1 << 30) - 1, 2));
  EXPECT_TRUE(is_narrow(2, 1 - INT32_MAX));
  EXPECT_FALSE(is_narrow(2, INT32_MAX));
  EXPECT_FALSE(is_narrow((1 << 30) - 1, -3));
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
  EXPECT_EQ(tiles_for(640, 640).tiles.size, 100);
  EXPECT_EQ(tiles_for(16, 2560).tiles.size, 10);
  EXPECT_EQ(tiles_for(2560, 16).tiles.size, 10);
  EXPECT_TRUE(tiles_for(640, 640, ElementType::f16).reads_pairs);
  EXPECT_FALSE(tiles_for(640, 641, ElementType::f16).reads_pairs);
  EXPECT_FALSE(tiles_for(640, 10, ElementType::f16).reads_pairs);
  EXPECT_TRUE(std::holds_alternative<Move>(plan_for_transpose(16, 16)));
  EXPECT_EQ(std::get<Move>(plan_for_transpose(100, 3)).nest.loops[0].extent.value(), 3);
}

TEST(Plans, AShortAxisOfAnyLengthKeepsMostOfABlockBusy) {
  constexpr Index length = 1 << 20;
  for (Index extent = 2; extent <= 16; ++extent) {
    for (const Transposition& plan : {tiles_for(extent, length), tiles_for(length, extent)}) {
      EXPECT_GT(extent * length / plan.tiles.size, block_threads * Transposition::iterations / 2) << extent;
    }
  }
}

TEST(Plans, TilesOverlapIfLongColumnsStartAnywhere) {
  EXPECT_FALSE(tiles_for(1200, 33).overlapping);
  EXPECT_FALSE(tiles_for(33, 1200).overlapping);
  for (const ElementType type : {ElementType::f16, ElementType::f32, ElementType::f64}) {
    const Transposition plan = tiles_for(1201, 33, type);
    EXPECT_TRUE(plan.overlapping);
    EXPECT_EQ(plan.writes_pairs, type == ElementType::f16);
    EXPECT_EQ(plan.columns.step.value() * plan.width % sector_bytes, 0);
  }
}

TEST(Plans, TilesThatShareSectorsOfShortRowsRunTogether) {
  const auto first_moves_along_rows = [](const Transposition& plan) { return plan.tiles.loops[0].strides[2] != 0; };
  EXPECT_TRUE(first_moves_along_rows(tiles_for(100'000, 1001)));
  EXPECT_FALSE(first_moves_along_rows(tiles_for(100'000, 1000)));
  EXPECT_FALSE(first_moves_along_rows(tiles_for(1001, 100'001)));
}

TEST(Plans, AReductionFollowsMemory) {
  const auto is = [](Direction direction, bool packed) {
    return testing::AllOf(testing::Field(&ReductionPlan::direction, direction),
                          testing::Field(&ReductionPlan::packed, packed));
  };
  EXPECT_THAT(plan_for_matrix(4096, 4096, 0), is(Direction::across, true));
  EXPECT_THAT(plan_for_matrix(4096, 4096, 0, 1), is(Direction::across, false));
  EXPECT_THAT(plan_for_matrix(4096, 4097, 1, 1), is(Direction::along, true));
  EXPECT_THAT(plan_for_matrix(4096, 2, 1), is(Direction::staged, false));
}

TEST(Plans, ShortRowsFillMostOfTheStageWhereverTheyStart) {
  for (Index length = 2; length < 128; ++length) {
    const ReductionPlan plan = plan_for_matrix(100'000, length, 1);
    ASSERT_EQ(plan.direction, Direction::staged) << length;
    const Index bytes = plan.staging.groups * length * Index{sizeof(float)};
    EXPECT_LE(bytes + widest_access, ReductionPlan::stage_bytes) << length;
    EXPECT_GT(bytes, ReductionPlan::stage_bytes * 3 / 4) << length;
  }
}

TEST(Plans, SmallMatricesAreStagedButWideGapsAreNot) {
  const auto direction = [](Index matrix_stride) {
    const TadRuns columns{.first = view_of({{16}, {3}}),
                          .run_length = 3,
                          .run_stride = 1,
                          .start_count = 1,
                          .repeats = {{5000}, {matrix_stride}}};
    return plan_folding({Fold::Kind::sum}, columns).direction;
  };
  EXPECT_EQ(direction(48), Direction::staged);
  EXPECT_EQ(direction(51), Direction::staged);
  EXPECT_EQ(direction(96), Direction::across);
  EXPECT_EQ(direction(-48), Direction::across);
}

TEST(Plans, AnyNumberOfLongColumnsIsReadInPacks) {
  constexpr Index rows = 1'000'003;
  for (Index columns = 2; columns < 300; ++columns) {
    const ReductionPlan plan = plan_for_matrix(rows, columns, 0);
    EXPECT_TRUE(plan.packed) << columns;
    EXPECT_EQ((plan.tad_length << plan.row_merging.shift) + plan.row_merging.rows_left, rows) << columns;
    const Index items = plan.items_per_run.value();
    EXPECT_TRUE(items % warp_threads == 0 || warp_threads % items == 0) << columns;
  }
  EXPECT_FALSE(plan_for_matrix(32, 3, 0).has_partials());
}

TEST(Plans, ColumnsThatSuitItTakeOneWave) {
  const auto blocks = [](Index columns) {
    const ReductionPlan plan = plan_for_matrix((1 << 28) / columns, columns, 0);
    return plan.parts * plan.blocks_per_part.value();
  };
  for (const Index columns : {3, 16384}) EXPECT_LE(blocks(columns), 512) << columns;
  for (const Index columns : {2, 1000}) EXPECT_GT(blocks(columns), 1024) << columns;
}

TEST(Plans, FewRowsOfOddColumnsNeedLittleScratch) {
  constexpr Index columns = 1'000'001;
  for (const Index rows : {128, 256, 1000, 4096}) {
    const ReductionPlan plan = plan_for_matrix(rows, columns, 0);
    EXPECT_LE(plan.has_partials() ? plan.scratch_bytes() : 0, rows * columns * 4 / 32) << rows;
  }
}

TEST(Plans, ALargeReductionOfAnyShapeFillsTheGpuWithLittleScratch) {
  constexpr Index size = Index{1} << 32;
  for (Index rows = 1; rows <= size; rows *= 2) {
    for (const Index axis : {0, 1}) {
      SCOPED_TRACE(testing::Message{} << rows << " rows, along axis " << axis);
      const ReductionPlan plan = plan_for_matrix(rows, size / rows, axis);
      EXPECT_GE(plan.parts * plan.steps_per_part, plan.steps.size);
      EXPECT_LT((plan.parts - 1) * plan.steps_per_part, plan.steps.size);
      EXPECT_GE(plan.parts * plan.blocks_per_part.value(), 512);
      EXPECT_LE((plan.parts - 1) * plan.result_count * ReductionPlan::partial_bytes, size / 64);
    }
  }
}

}  // namespace
}  // namespace tidemark::ops
