#include <cstdint>
#include <string>

#include "ops/kernels/families.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::IsNan;

TIDEMARK_OP_SUITE(Elementwise);

TEST_P(Elementwise, MatchesPyTorch) {
  const auto reference = load_reference("kernels");
  const auto input = [&](const char* name) { return make(reference.at(name), ElementType::f64); };
  for (const BinaryOp& op : binary_ops) {
    const Tensor result = op.make(input("binary.a"), input("binary.b"), stream());
    EXPECT_TRUE(near(result, reference.at(std::string{"binary."} + op.name))) << op.name;
  }
  for (const UnaryOp& op : unary_ops) {
    EXPECT_TRUE(near(op.make(input("unary.a"), stream()), reference.at(std::string{"unary."} + op.name))) << op.name;
  }
}

TEST_P(Elementwise, EveryOpTakesAnyLayoutAndBroadcasts) {
  const std::vector<std::pair<Dims, Dims>> shapes{{{}, {}},          {{37}, {37}},        {{5, 16}, {16}},
                                                  {{5, 1}, {5, 16}}, {{3, 1, 7}, {2, 1}}, {{4, 0}, {1}}};
  const auto program = [](const Tensors& in, const Stream& on) {
    Tensors results;
    for (const BinaryOp& op : binary_ops) {
      results.insert(results.end(), {op.make(in[0], in[1], on), op.make(in[0], 0.3, on), op.make(-2, in[1], on)});
    }
    for (const UnaryOp& op : unary_ops) results.push_back(op.make(in[1], on));
    return results;
  };
  for (const auto& [a, b] : shapes) {
    expect_agreement(floating, {random_values(a, 1), random_values(b, 2, 0.5, 3)}, program);
  }
}

TEST_P(Elementwise, IntegersTakeAnyLayout) {
  const std::vector inputs{random_values({5, 12}, 1, -90, 90), random_values({12}, 2, -90, 90)};
  expect_agreement(integers, inputs, [](const Tensors& in, const Stream& on) {
    Tensors results{ops::negate(in[0], on), ops::abs(in[0], on)};
    for (const BinaryOp& op : std::span{binary_ops}.first(binary_ops.size() - 1)) {  // division cuts, unlike f64's
      results.insert(results.end(), {op.make(in[0], in[1], on), op.make(7, in[0], on)});
    }
    return results;
  });
}

TEST_P(Elementwise, WritingToOutGivesWhatReturningDoes) {
  for (const Arrangement arrangement : arrangements) {
    const Tensor b = make(random_values({8}, 2, 0.5, 3));
    const auto fresh = [&] { return make(random_values({3, 8}, 1, 0.5, 3), ElementType::f32, arrangement); };
    for (const BinaryOp& op : binary_ops) {
      const Tensor x = fresh();
      EXPECT_EQ(copies_in([&] { op.into(b, x, x, stream()); }), 0U);
      EXPECT_EQ(values_of(x).data, values_of(op.make(b, fresh(), stream())).data) << op.name;
    }
    for (const UnaryOp& op : unary_ops) {
      const Tensor x = fresh();
      op.into(b, x, stream());
      EXPECT_EQ(values_of(x).data, values_of(op.make(b.broadcast_to({3, 8}), stream())).data) << op.name;
    }
  }
}

TEST_P(Elementwise, AnOperandThatOverlapsOutIsReadFirst) {
  const Tensor x = make({{2, 2}, {1, 2, 3, 4}});
  EXPECT_EQ(copies_in([&] { ops::add(x, x.transpose(), x, stream()); }), 1U);
  EXPECT_THAT(values_of(x).data, ElementsAre(2, 5, 5, 8));
  ops::subtract(x, x.select(0, 0), x, stream());
  EXPECT_THAT(values_of(x).data, ElementsAre(0, 0, 3, 3));
}

TEST_P(Elementwise, AResultLiesAsItsOperandDoes) {
  const Tensor x = make(random_values({3, 4}, 1), ElementType::f32, Arrangement::fortran);
  EXPECT_TRUE(ops::add(make(random_values({4}, 2)), x, stream()).layout().is_dense(ops::Order::fortran));
}

TEST_P(Elementwise, NanSpreadsThroughMinimumAndMaximum) {
  for (const ElementType type : floating) {
    const Tensor a = make({{3}, {not_a_number, 1, -infinity}}, type);
    const Tensor b = make({{3}, {1, not_a_number, 0}}, type);
    EXPECT_THAT(values_of(ops::minimum(a, b, stream())).data, ElementsAre(IsNan(), IsNan(), -infinity));
    EXPECT_THAT(values_of(ops::maximum(a, b, stream())).data, ElementsAre(IsNan(), IsNan(), 0));
    EXPECT_THAT(values_of(ops::divide(b, 0, stream())).data, ElementsAre(infinity, IsNan(), IsNan()));
    EXPECT_THAT(values_of(ops::log(b, stream())).data, ElementsAre(0, IsNan(), -infinity));
  }
}

TEST_P(Elementwise, ANumberIsNotRoundedToSixteenBits) {
  EXPECT_EQ(ops::item<double>(ops::multiply(make({{}, {0x1p-10}}, ElementType::f16), 0x1p20, stream())), 1024);
}

TEST_P(Elementwise, IntegersWrapAndDivideByZero) {
  const auto check = [&]<class T>(T least, T most) {
    const Tensor a = ops::from_values(runtime(), std::array<T, 4>{least, most, -7, 7}, {4});
    const Tensor b = ops::from_values(runtime(), std::array<T, 4>{-1, 2, 2, 0}, {4});
    EXPECT_THAT(ops::to_vector<T>(ops::add(a, b, stream())), ElementsAre(most, least + 1, -5, 7));
    EXPECT_THAT(ops::to_vector<T>(ops::multiply(a, b, stream())), ElementsAre(least, -2, -14, 0));
    EXPECT_THAT(ops::to_vector<T>(ops::divide(a, b, stream())), ElementsAre(least, most / 2, -3, 0));
    EXPECT_THAT(ops::to_vector<T>(ops::negate(a, stream())), ElementsAre(least, -most, 7, -7));
    EXPECT_THAT(ops::to_vector<T>(ops::abs(a, stream())), ElementsAre(least, most, 7, 7));
  };
  check(INT32_MIN, INT32_MAX);
  check(INT64_MIN, INT64_MAX);
}

TEST_P(Elementwise, AnIntegerIsNeverRoundedBesideIntegers) {
  constexpr std::int64_t large = std::int64_t{1} << 60;
  const Tensor one = make({{}, {1}}, ElementType::i64);
  EXPECT_EQ(ops::item<std::int64_t>(ops::add(one, large, stream())), large + 1);
  EXPECT_THAT([&] { ops::add(one, large + 1, stream()); }, is_refused("a double cannot hold the number exactly"));
  const Tensor exact = ops::constant(std::array{large + 1}, {}, stream());
  EXPECT_EQ(ops::item<std::int64_t>(ops::add(one, exact, stream())), large + 2);
}

TEST_P(Elementwise, RefusesWhatDoesNotFit) {
  const Tensor x = make(random_values({2, 3}, 1));
  const Tensor counts = make({{2}, {1, 2}}, ElementType::i32);
  EXPECT_THAT([&] { ops::add(x, x.transpose(), stream()); },
              is_refused("add(a: f32[2, 3], b: f32[3, 2]): [3, 2] cannot be broadcast to [2, 3]"));
  EXPECT_THAT([&] { ops::add(x, 1, x.select(0, 0), stream()); },
              is_refused("add(a: f32[2, 3], out: f32[3]): [2, 3] cannot be broadcast to [3]"));
  EXPECT_THAT([&] { ops::add(x, counts, stream()); }, is_refused("the types must be the same"));
  EXPECT_THAT([&] { ops::exp(counts, stream()); }, is_refused("exp(a: i32[2]): the type must be one of f64, f32"));
  EXPECT_THAT([&] { ops::divide(0.5, counts, stream()); }, is_refused("divide(b: i32[2]): 0.5 is not an i32"));
  EXPECT_THAT([&] { ops::add(counts, 0x1p31, stream()); }, is_refused("2147483648 is not an i32"));
  EXPECT_THAT([&] { ops::add(counts, not_a_number, stream()); }, is_refused("nan is not an i32"));
  EXPECT_THAT([&] { ops::add(1, 2, stream()); }, is_refused("add: a or b must be a tensor"));
  EXPECT_THAT([&] { ops::abs(x, x.broadcast_to({2, 2, 3}), stream()); }, is_refused("out cannot be written"));
}

}  // namespace
}  // namespace tidemark::test
