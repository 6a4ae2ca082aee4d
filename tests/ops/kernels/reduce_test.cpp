#include <cmath>
#include <cstdint>
#include <string>

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::IsNan;

TIDEMARK_OP_SUITE(Reduce);

const std::vector<Dims> axes_of_three{{0}, {1}, {2}, {0, 1}, {0, 2}, {1, 2}, {0, 1, 2}};

TEST_P(Reduce, MatchesPyTorch) {
  const auto reference = load_reference("kernels");
  const Tensor x = make(reference.at("reduce.x"), ElementType::f64);
  for (const Reduction& reduction : reductions) {
    const auto expected = [&](const Dims& axes) {
      return reference.at("along" + to_string(axes) + "." + reduction.name);
    };
    for (const Dims& axes : axes_of_three) {
      EXPECT_TRUE(near(reduction.along(x, axes, stream()), expected(axes))) << reduction.name << to_string(axes);
    }
    EXPECT_TRUE(near(reduction.whole(x, stream()), expected({0, 1, 2}))) << reduction.name;
  }
}

TEST_P(Reduce, EveryReductionTakesAnyLayoutAndAxes) {
  const auto program = [](bool only_integers) {
    return [=](const Tensors& in, const Stream& on) {
      Tensors results;
      for (const Reduction& reduction : reductions) {
        if (only_integers && !reduction.takes_integers) continue;
        for (const Dims& axes : axes_of_three) results.push_back(reduction.along(in[0], axes, on));
        results.push_back(reduction.along(in[0], {}, on));
      }
      return results;
    };
  };
  for (const Dims& extents : {Dims{3, 5, 7}, Dims{8, 3, 16}}) {
    expect_agreement(floating, {random_values(extents, 1, -1, 2)}, program(false));
    expect_agreement(integers, {random_values(extents, 2, -9, 9)}, program(true));
  }
}

TEST_P(Reduce, NothingIsCopiedAndRepeatsCount) {
  const Tensor x = make({{3}, {1, 2, 4}}).broadcast_to({40, 3});
  EXPECT_EQ(copies_in([&] {
              EXPECT_THAT(values_of(ops::sum(x, 0, stream())).data, ElementsAre(40, 80, 160));
              EXPECT_THAT(values_of(ops::sum(x, 1, stream())).data, testing::Each(7));
              EXPECT_EQ(ops::item<double>(ops::sum(x, stream())), 280);
              EXPECT_EQ(ops::item<Index>(ops::argmax(x.transpose(), stream())), 80);
            }),
            0U);
}

TEST_P(Reduce, KeptAxesBroadcastAgainstTheTensor) {
  const Tensor x = make(random_values({2, 3, 4}, 1), ElementType::f64, Arrangement::fortran);
  const Tensor means = ops::mean(x, ops::keep(-2), stream());
  EXPECT_EQ(means.extents(), (Dims{2, 1, 4}));
  EXPECT_LT(ops::item<double>(ops::norm_inf(ops::sum(ops::subtract(x, means, stream()), 1, stream()), stream())),
            1e-15);
  EXPECT_EQ(ops::max(x, ops::keep(ops::Axes::all()), stream()).extents(), (Dims{1, 1, 1}));
  EXPECT_EQ(ops::item<double>(ops::sum(make({{}, {5}}), stream())), 5);
}

TEST_P(Reduce, NanIsBothLeastAndGreatest) {
  for (const ElementType type : floating) {
    const Tensor x = make(
        {{3, 4}, {1, not_a_number, 9, not_a_number, -infinity, -infinity, -infinity, -infinity, 2, 7, 7, 2}}, type);
    EXPECT_THAT(values_of(ops::max(x, 1, stream())).data, ElementsAre(IsNan(), -infinity, 7));
    EXPECT_THAT(values_of(ops::min(x, 1, stream())).data, ElementsAre(IsNan(), -infinity, 2));
    EXPECT_THAT(values_of(ops::norm_inf(x, 1, stream())).data, ElementsAre(IsNan(), infinity, 7));
    EXPECT_THAT(values_of(ops::norm_l1(x, 1, stream())).data, ElementsAre(IsNan(), infinity, 18));
    EXPECT_THAT(values_of(ops::argmax(x, 1, stream())).data, ElementsAre(1, 0, 1));
    EXPECT_THAT(values_of(ops::argmin(x, 1, stream())).data, ElementsAre(1, 0, 0));
    EXPECT_EQ(ops::item<Index>(ops::argmax(x.transpose(), stream())), 3);
  }
}

TEST_P(Reduce, SixteenBitsAccumulateInMore) {
  for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
    const Tensor x = make({{8192}, std::vector<double>(8192, 512)}, type);
    EXPECT_EQ(ops::item<double>(ops::mean(x, stream())), 512);
  }
}

TEST_P(Reduce, ANormIsRightWhereItsSquaresWouldOverflowOrUnderflow) {
  for (const auto& [type, most] :
       {std::pair{ElementType::f64, 1010}, {ElementType::f32, 110}, {ElementType::bf16, 110}}) {
    // Steps of 10 meet both places where the scale changes, with a 3 on one side and a 4 on the other.
    Values pairs{{2 * most / 10 + 1, 2}, {}};
    std::vector<double> norms;
    for (int exponent = -most; exponent <= most; exponent += 10) {
      const double unit = std::ldexp(0.3125, exponent);
      pairs.data.insert(pairs.data.end(), {3 * unit, -4 * unit});
      norms.push_back(5 * unit);
    }
    for (const Arrangement arrangement : {Arrangement::c, Arrangement::fortran}) {
      EXPECT_EQ(values_of(ops::norm_l2(make(pairs, type, arrangement), 1, stream())).data, norms);
    }
    const Tensor many = make({{65'536}, std::vector<double>(65'536)}, type);
    ops::fill(many, std::ldexp(1, most), stream());
    EXPECT_EQ(ops::item<double>(ops::norm_l2(many, stream())), std::ldexp(256, most));
    const Tensor odd = make({{3, 2}, {not_a_number, infinity, 1e-30, infinity, 0, 0}}, type);
    EXPECT_THAT(values_of(ops::norm_l2(odd, 1, stream())).data, ElementsAre(IsNan(), infinity, 0));
  }
}

TEST_P(Reduce, IntegersAreExactAndSumToSixtyFourBits) {
  const Tensor narrow = ops::from_values(runtime(), std::array{INT32_MAX, INT32_MAX, INT32_MIN}, {3});
  EXPECT_EQ(ops::item<Index>(ops::sum(narrow.slice(0, 0, 2), stream())), Index{INT32_MAX} * 2);
  EXPECT_EQ(ops::item<Index>(ops::min(narrow, stream())), INT32_MIN);
  const Tensor wide = ops::from_values(runtime(), std::array{INT64_MAX - 1, INT64_MAX}, {2});
  EXPECT_EQ(ops::item<Index>(ops::sum(wide, stream())), -3);
  EXPECT_EQ(ops::item<Index>(ops::argmax(wide, stream())), 1);
}

TEST_P(Reduce, EmptyTadsHaveASumButNoGreatest) {
  const Tensor x = make({{2, 0}, {}});
  EXPECT_THAT(values_of(ops::sum(x, 1, stream())).data, ElementsAre(0, 0));
  EXPECT_THAT(values_of(ops::norm_inf(x, 1, stream())).data, ElementsAre(0, 0));
  EXPECT_THAT(values_of(ops::mean(x, stream())).data, ElementsAre(IsNan()));
  EXPECT_EQ(ops::argmax(x, 0, stream()).extents(), Dims{0});
  EXPECT_THAT([&] { ops::max(x, 1, stream()); }, is_refused("max(x: f32[2, 0]): there are no elements to choose from"));
}

TEST_P(Reduce, RefusesBadAxesAndTypes) {
  const Tensor x = make(random_values({2, 3}, 1), ElementType::i32);
  EXPECT_THAT([&] { ops::sum(x, {0, -2}, stream()); },
              is_refused("sum(x: i32[2, 3]): the axes [0, -2] name axis 0 twice"));
  EXPECT_THAT([&] { ops::sum(x, -3, stream()); }, is_refused("have no axis -3"));
  EXPECT_THAT([&] { ops::mean(x, stream()); },
              is_refused("mean(x: i32[2, 3]): the type must be one of f64, f32, f16, bf16"));
}

TEST_P(Reduce, EveryRunGivesTheSameBits) {
  const Values values = random_values({300, 1001}, 1);
  const Tensor x = ops::from_values(runtime(), values.data, values.extents, ElementType::f32);
  for (const Dims& axes : {Dims{0}, Dims{1}, Dims{0, 1}}) {
    const Values first = values_of(ops::sum(x, axes, stream()));
    for (int run = 0; run < 3; ++run) EXPECT_EQ(values_of(ops::sum(x, axes, stream())).data, first.data);
  }
}

}  // namespace
}  // namespace tidemark::test
