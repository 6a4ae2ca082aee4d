#include "tidemark/ops/tad.hpp"

#include <latch>
#include <numeric>
#include <thread>

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

using ops::Layout;
using testing::ElementsAre;
using testing::FieldsAre;

TIDEMARK_OP_SUITE(Tads);

std::vector<Index> offsets_of(const ops::Tads& tads) { return ops::to_vector<Index>(Tensor{tads.offsets}); }

std::vector<Index> counting(Index first, std::size_t count) {
  std::vector<Index> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

TEST_P(Tads, ShareALayoutAndDifferByOffset) {
  std::vector<Index> two_runs = counting(0, 16);
  for (const Index offset : counting(80, 16)) two_runs.push_back(offset);
  EXPECT_EQ(offsets_of(ops::tads(Layout{{2, 1, 4, 4}, {80, 16, 4, 1}}, {1}, stream())), two_runs);

  const ops::Tads columns = ops::tads(Layout::dense({150, 10}), {0}, stream());
  EXPECT_EQ(columns.layout, (Layout{{150}, {10}}));
  EXPECT_EQ(offsets_of(columns), counting(0, 10));
  EXPECT_EQ(columns.offsets.info().status, BufferStatus::constant);

  EXPECT_EQ(ops::tads(Layout::dense({10, 20, 30}), {1, 2}, stream()).layout, (Layout{{20, 30}, {30, 1}}));
}

TEST_P(Tads, SumToWhatTheyHold) {
  const auto expect_sums = [&](const Tensor& x, const Dims& axes, const std::vector<Index>& sums) {
    const ops::Tads tads = ops::tads(x, axes, stream());
    std::vector<Index> one_by_one;
    for (const Index offset : offsets_of(tads)) {
      const std::vector<Index> tad = ops::to_vector<Index>(x.with_layout(tads.layout, offset));
      one_by_one.push_back(std::reduce(tad.begin(), tad.end()));
    }
    EXPECT_EQ(one_by_one, sums);
    EXPECT_EQ(ops::to_vector<Index>(ops::sum(x, axes, stream())), sums);
  };
  const Tensor cube = ops::from_values(runtime(), counting(0, 8), {2, 2, 2});
  expect_sums(cube, {0, 1}, {12, 16});
  expect_sums(cube, {0, 2}, {10, 18});
  expect_sums(cube, {1, 2}, {6, 22});
  expect_sums(cube.flip(0), {1, 2}, {22, 6});
  const Tensor twelve = ops::from_values(runtime(), counting(1, 12), {12});
  expect_sums(twelve.with_layout(Layout::dense({2, 2, 3}, ops::Order::fortran)), {0, 1}, {10, 26, 42});
}

TEST_P(Tads, MayBeAllOrNoneOrEmpty) {
  EXPECT_THAT(offsets_of(ops::tads(Layout::dense({2, 2}), {0, 1}, stream())), ElementsAre(0));
  EXPECT_THAT(offsets_of(ops::tads(Layout{{2, 2}, {1, 2}}, {}, stream())), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(offsets_of(ops::tads(Layout::dense({0, 3}), {1}, stream())), ElementsAre());
}

TEST_P(Tads, TheOrderAndSignOfAxesDoNotMatter) {
  const Layout layout = Layout::dense({4, 5, 6});
  const ops::Tads first = ops::tads(layout, {0, 2}, stream());
  Dims axes{-1, 0};  // NOLINT(misc-const-correctness): so that a change would be possible
  const ops::Tads second = ops::tads(layout, axes, stream());
  EXPECT_EQ(axes, (Dims{-1, 0}));
  EXPECT_EQ(second.layout, first.layout);
  EXPECT_EQ(second.offsets.info().id, first.offsets.info().id);
  EXPECT_THAT(ops::tad_stats(runtime()), FieldsAre(1, 1, 1, testing::Ge(5 * sizeof(Index))));
}

TEST_P(Tads, BadAxesAndLayoutsAreRefused) {
  const Layout layout = Layout::dense({4, 5});
  EXPECT_THAT([&] { ops::tads(layout, {1, -1}, stream()); }, is_refused("the axes [1, -1] name axis 1 twice"));
  EXPECT_THAT([&] { ops::tads(layout, {2}, stream()); }, is_refused("the extents [4, 5] have no axis 2"));
  EXPECT_THAT([&] { ops::tads(Layout{{4, 5}, {1}}, {0}, stream()); }, is_refused("are not one for each"));
  EXPECT_THROW(ops::tads(Layout{{Index{1} << 50}, {0}}, {}, stream()), OutOfMemory);
  EXPECT_EQ(ops::tad_stats(runtime()).entries, 0U);
}

TEST_P(Tads, RacingLookupsBuildOneEntry) {
  constexpr std::size_t count = 4;
  std::array<std::uint64_t, count> ids{};
  std::latch ready{count};
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (std::uint64_t& id : ids) {
      threads.emplace_back([&, own = runtime().make_stream()] {
        ready.arrive_and_wait();
        id = ops::tads(Layout::dense({300, 2, 300}), {1}, own).offsets.info().id;
      });
    }
  }
  EXPECT_THAT(ids, testing::Each(ids[0]));
  EXPECT_THAT(ops::tad_stats(runtime()), FieldsAre(count - 1, 1, 1, testing::_));
}

TEST_P(Tads, TheCacheKeepsWithinItsBound) {
  for (Index stride = 1; stride <= 3; ++stride) ops::tads(Layout{{3 << 20}, {stride}}, {}, stream());
  EXPECT_THAT(ops::tad_stats(runtime()), FieldsAre(0, 3, 2, 48_MiB));
}

TEST_P(Tads, ReductionsLookUpASmallTable) {
  const Tensor x = make(random_values({6, 2, 5000, 2, 2}, 1));
  ops::sum(x, {1, 3}, stream());
  ops::max(x, {1, 3}, stream());
  EXPECT_THAT(ops::tad_stats(runtime()), FieldsAre(1, 1, 1, testing::Le(32_KiB)));
}

TEST_P(Tads, APurgeIsSafeWhileAKernelUsesAnEntry) {
  const Tensor ones = make({{}, {1}}).broadcast_to({40, 2000, 8});
  const Tensor x = ops::multiply(
      ones, ops::cast(ops::from_values(runtime(), counting(0, 40), {40, 1, 1}), ElementType::f32, stream()), stream());
  std::vector<Tensor> sums;
  const Stream other = runtime().make_stream();
  for (int round = 0; round < 4; ++round) {
    sums.push_back(ops::mean(x, 1, stream()));
    ops::purge_tads(runtime());
    EXPECT_THAT(ops::tad_stats(runtime()), FieldsAre(0, testing::_, 0, 0));
    // This would take the entry's memory, were that free too soon.
    ops::fill(ops::make_tensor(runtime(), ElementType::i64, {40}), 0, other);
  }
  for (const Tensor& sum : sums) EXPECT_EQ(ops::to_vector<Index>(sum.select(1, 7)), counting(0, 40));
}

}  // namespace
}  // namespace tidemark::test
