// The GPU's kernels choose among packs, tiles, teams and parts by shape and alignment. These shapes reach each choice,
// and random ones look for what lies between. The host's loops make no such choices, and are the reference.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

class GpuShapes : public OpTest {
 protected:
  /// Small whole numbers, so that every order of a sum gives the same and there are many ties.
  Tensor whole_numbers(const Dims& extents, ElementType type) {
    Values values = random_values(extents, static_cast<std::uint32_t>(engine_()), -4, 4);
    for (double& value : values.data) value = std::round(value);
    for (int i = 0; i < 4; ++i) values.data[engine_() % values.data.size()] = i % 2 == 0 ? 9 : -9;
    return ops::from_values(runtime(), values.data, extents, type);
  }

  /// Up to five axes, some of them sliced, flipped or out of order.
  Tensor random_view(ElementType type) {
    constexpr std::array<Index, 12> sizes{1, 2, 3, 4, 8, 9, 16, 24, 33, 64, 130, 1024};
    Dims extents;
    for (Index size = 1; extents.size() < 5 && (extents.empty() || engine_() % 5 != 0); size *= extents.back()) {
      extents.push_back(std::min(sizes[engine_() % sizes.size()], 100'000 / size));
    }
    Tensor view = whole_numbers(extents, type);
    const auto rank = static_cast<Index>(view.rank());
    for (Index axis = 0; axis < rank; ++axis) {
      const Index extent = view.extent(axis);
      if (one_in(6)) view = view.slice(axis, extent / (one_in(2) ? 2 : 8), extent, one_in(3) ? 2 : 1);
      if (one_in(12)) view = view.flip(axis);
      if (one_in(3)) view = view.transpose(axis, 0);
    }
    return view;
  }

  bool one_in(unsigned count) { return engine_() % count == 0; }

  void expect_same(const Tensor& x, const std::function<Tensor(const Tensor&, const Stream&)>& op) {
    const Tensor on_host = ops::from_values(host_, values_of(x).data, x.extents(), x.type());
    ASSERT_TRUE(near(values_of(op(x, stream())), values_of(op(on_host, host_)), 0))
        << to_string(x) << " with strides " << to_string(x.strides()) << " at " << x.offset();
  }

  void expect_same_reductions(const Tensor& x, const Dims& axes) {
    for (const Reduction& reduction : {reductions[0], reductions[2], reductions[5]}) {
      SCOPED_TRACE(reduction.name + to_string(axes));
      expect_same(x, [&](const Tensor& in, const Stream& on) { return reduction.along(in, axes, on); });
    }
  }

 private:
  std::mt19937 engine_{1};
  Stream host_ = Runtime{{.device = "host"}}.make_stream();
};
INSTANTIATE_TEST_SUITE_P(, GpuShapes, testing::Values("cuda"), [](const auto& each) { return each.param; });

constexpr std::array widths{ElementType::f32, ElementType::f16, ElementType::i64, ElementType::i32};

TEST_P(GpuShapes, ReductionsInParts) {
  const std::vector<std::pair<Dims, Dims>> cases{{{1'000'003}, {0}},
                                                 {{3, 100'001}, {1}},
                                                 {{100'000, 3}, {0}},
                                                 {{100'000, 2}, {1}},
                                                 {{2, 5001, 7}, {2}},
                                                 {{3000, 264}, {0}},
                                                 {{2048, 1024}, {0}},
                                                 {{3001, 263}, {0}},
                                                 {{300, 7, 256}, {0, 2}},
                                                 {{300, 7, 49}, {0, 2}},
                                                 {{5, 2000, 16}, {1}},
                                                 {{5000, 3, 8}, {1}},
                                                 {{70, 2, 70, 3, 8}, {1, 3}},
                                                 {{9, 2, 50, 3, 200}, {0, 2, 4}},
                                                 {{70, 2, 9, 2, 30, 8}, {0, 2, 4}}};
  for (const ElementType type : widths) {
    for (const auto& [extents, axes] : cases) {
      const Tensor x = whole_numbers(extents, type);
      expect_same_reductions(x, axes);
      expect_same_reductions(x.slice(-1, 1, x.extent(-1)), axes);
    }
  }
}

TEST_P(GpuShapes, ShortTadsAreStaged) {
  const std::vector<Dims> cases{{9001, 2},  {3001, 3},    {1500, 8},     {700, 31},    {300, 64},
                                {200, 127}, {4100, 2, 2}, {4100, 16, 3}, {4100, 3, 33}};
  for (const ElementType type : {ElementType::f32, ElementType::f16, ElementType::f64, ElementType::i32}) {
    for (const Dims& extents : cases) {
      const Tensor x = whole_numbers(extents, type);
      expect_same_reductions(x, {1});
      expect_same_reductions(x.slice(0, 1, extents[0]).slice(1, 1, extents[1]), {1});
    }
    // Several runs, each starting elsewhere in a pack, of rows that have gaps within them.
    expect_same_reductions(whole_numbers({3, 1501, 5}, type).slice(1, 0, 1500).slice(2, 0, 5, 2), {2});
  }
}

TEST_P(GpuShapes, RowsAreJoinedForTheSakeOfColumns) {
  const std::vector<Dims> cases{{1, 524'291, 2}, {1, 350'003, 3}, {1, 1051, 1001},
                                {3, 70'000, 5},  {3, 70'001, 5},  {1200, 300, 3}};
  for (const ElementType type : widths) {
    for (const Dims& extents : cases) {
      const Tensor x = whole_numbers(extents, type);
      // The greatest of one column is in a row that is left over.
      ops::fill(x.select(1, extents[1] - 1).select(1, 1), 10, stream());
      expect_same_reductions(x, {1});
    }
  }
  const Tensor ones = ops::make_tensor(runtime(), ElementType::f32, {350'003, 3});
  ops::fill(ones, 1, stream());
  EXPECT_THAT(values_of(ops::mean(ones, 0, stream())).data, testing::Each(1));
  ops::fill(ones, -infinity, stream());
  EXPECT_THAT(values_of(ops::argmax(ones, 0, stream())).data, testing::Each(0));
}

TEST_P(GpuShapes, TransposesFillTheirTargetAndNoMore) {
  std::vector<Dims> cases{{1, 129, 33}, {1, 241, 70}, {2, 721, 37}, {1, 722, 66}, {1, 1001, 9}, {2, 40, 515}};
  for (Index extent = 2; extent <= 8; ++extent) cases.insert(cases.end(), {{2, 2501, extent}, {2, extent, 2501}});
  for (const ElementType type : {ElementType::i8, ElementType::f16, ElementType::f32, ElementType::i64}) {
    for (const Dims& extents : cases) {
      const Tensor x = whole_numbers(extents, type).transpose(1, 2);
      for (const Index margin : {0, 1, 2}) {
        expect_same(x, [&](const Tensor& in, const Stream& on) {
          const Tensor frame = ops::make_tensor(on, type, {extents[0], extents[2], extents[1] + 2 * margin});
          ops::fill(frame, 77, on);
          ops::copy(in, frame.slice(2, margin, margin + extents[1]), on);
          return frame;
        });
      }
    }
  }
}

TEST_P(GpuShapes, ReductionsOfRandomViews) {
  for (std::size_t round = 0; round < 400 && !HasFailure(); ++round) {
    const Tensor x = random_view(widths[round % widths.size()]);
    Dims axes;
    for (Index axis = 0; std::cmp_less(axis, x.rank()); ++axis) {
      if (one_in(2)) axes.push_back(axis);
    }
    expect_same_reductions(x, axes);
  }
}

TEST_P(GpuShapes, CopiesAndArithmeticOfRandomViews) {
  for (std::size_t round = 0; round < 300 && !HasFailure(); ++round) {
    const Tensor x = random_view(widths[round % widths.size()]);
    expect_same(x, [](const Tensor& in, const Stream& on) { return ops::dense(in, on); });
    expect_same(x, [](const Tensor& in, const Stream& on) {
      return ops::dense(ops::cast(in, ElementType::i8, on), ops::Order::fortran, on);
    });
    expect_same(x, [](const Tensor& in, const Stream& on) { return ops::subtract(in, in.slice(-1, 0, 1), on); });
    expect_same(x, [](const Tensor& in, const Stream& on) {
      ops::multiply(in, in, in, on);
      ops::fill(in.slice(0, 0, 1), 3, on);
      return in;
    });
  }
}

TEST_P(GpuShapes, LongRunsEndInATail) {
  for (const ElementType type : widths) {
    const Tensor x = whole_numbers({(1 << 20) + 7}, type);
    expect_same(x, [](const Tensor& in, const Stream& on) { return ops::clone(in, on); });
    expect_same(x, [](const Tensor& in, const Stream& on) { return ops::cast(in, ElementType::bf16, on); });
    expect_same(x, [](const Tensor& in, const Stream& on) { return ops::add(ops::add(in, 1, on), in, on); });
    expect_same(x, [](const Tensor& in, const Stream& on) {
      ops::fill(in.slice(0, 0, in.size() - 2), 5, on);
      return in;
    });
  }
}

}  // namespace
}  // namespace tidemark::test
