#include <cmath>
#include <limits>

#include "tidemark/ops/blas.hpp"

#include "ops/blas/direct_call.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;

TIDEMARK_OP_SUITE(Level1);

const std::array vector_shapes{Dims{}, Dims{1}, Dims{1031}, Dims{13, 7}, Dims{3, 1, 5, 2}, Dims{0}, Dims{4, 0}};

TEST_P(Level1, UpdatesAgree) {
  for (const Dims& extents : vector_shapes) {
    const std::vector inputs{random_values(extents, 1), random_values(extents, 2, 2, 3), random_values(extents, 3),
                             random_values(extents, 4), random_values(extents, 5)};
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      ops::axpy(-0.75, in[0], in[1], on);
      ops::blas_copy(in[0], in[2], on);
      ops::scal(2.5, in[0], on);
      ops::swap(in[3], in[4], on);
      return in;
    });
  }
}

TEST_P(Level1, SumsAgree) {
  for (const Dims& extents : vector_shapes) {
    const std::vector inputs{random_values(extents, 1, -1, 0.5), random_values(extents, 2, 0, 1)};
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      Tensors sums{ops::dot(in[0], in[1], on), ops::asum(in[0], on), ops::nrm2(in[0], on)};
      if (in[0].size() != 0) sums.push_back(ops::iamax(in[0], on));
      return sums;
    });
  }
}

TEST_P(Level1, MatchesPyTorch) {
  const auto reference = load_reference("blas");
  const Tensor x = make(reference.at("vectors.x"), ElementType::f64);
  const Tensor y = make(reference.at("vectors.y"), ElementType::f64);
  EXPECT_TRUE(near(ops::dot(x, y, stream()), reference.at("vectors.dot")));
  EXPECT_TRUE(near(ops::asum(x, stream()), reference.at("norms.asum")));
  EXPECT_TRUE(near(ops::nrm2(x, stream()), reference.at("norms.nrm2")));
  EXPECT_TRUE(near(ops::iamax(x, stream()), reference.at("norms.iamax")));
  ops::axpy(1.5, x, y, stream());
  ops::scal(-0.25, x, stream());
  ops::swap(x, y, stream());
  EXPECT_TRUE(near(x, reference.at("vectors.axpy")));
  EXPECT_TRUE(near(y, reference.at("vectors.scal")));
  ops::blas_copy(x, y, stream());
  EXPECT_TRUE(near(y, reference.at("vectors.axpy")));
}

TEST_P(Level1, IncrementsMayBeNegative) {
  for (const ElementType type : floating) {
    SCOPED_TRACE(to_string(type));
    const AnyBuffer xs = buffer_of(make({{6}, {9, 2, 9, -6, 9, 3}}, type));
    const AnyBuffer ys = buffer_of(make({{3}, {10, 20, 30}}, type));
    const Tensor x = ops::strided(xs, 5, 3, -2);
    EXPECT_EQ(ops::item<double>(ops::dot(x, ys, stream())), 30 - 120 + 60);
    EXPECT_EQ(ops::item<double>(ops::asum(x, stream())), 11);
    EXPECT_NEAR(ops::item<double>(ops::nrm2(x, stream())), 7, 1e-5);
    EXPECT_EQ(ops::item<Index>(ops::iamax(ops::strided(xs, 5, 2, -2), stream())), 1);
    ops::axpy(2, x, ys, stream());
    EXPECT_THAT(values_of(ys).data, ElementsAre(16, 8, 34));
    ops::scal(2, x, stream());
    ops::swap(x, ys, stream());
    EXPECT_THAT(values_of(xs).data, ElementsAre(9, 34, 9, 8, 9, 16));
    EXPECT_THAT(values_of(ys).data, ElementsAre(6, -12, 4));
    ops::blas_copy(ys, x, stream());
    EXPECT_THAT(values_of(xs).data, ElementsAre(9, 4, 9, -12, 9, 6));
  }
}

TEST_P(Level1, AnIncrementOfZeroRepeatsAnInput) {
  for (const ElementType type : floating) {
    SCOPED_TRACE(to_string(type));
    const Tensor x = ops::strided(buffer_of(make({{2}, {9, -3}}, type)), 1, 4, 0);
    const Tensor y = make({{4}, {1, 2, 3, 4}}, type);
    EXPECT_EQ(ops::item<double>(ops::dot(x, y, stream())), -30);
    EXPECT_EQ(ops::item<double>(ops::dot(x, x, stream())), 36);
    EXPECT_EQ(ops::item<double>(ops::asum(x, stream())), 12);
    EXPECT_NEAR(ops::item<double>(ops::nrm2(x, stream())), 6, 1e-5);
    EXPECT_EQ(ops::item<Index>(ops::iamax(x, stream())), 0);
    ops::axpy(1, x, y, stream());
    EXPECT_THAT(values_of(y).data, ElementsAre(-2, -1, 0, 1));
    ops::blas_copy(x, y, stream());
    EXPECT_THAT(values_of(y).data, ElementsAre(-3, -3, -3, -3));
  }
}

TEST_P(Level1, AnIncrementOfZeroCannotBeWritten) {
  const Tensor y = make({{4}, {1, 2, 3, 4}});
  const Tensor x = ops::strided(buffer_of(make({{1}, {5}})), 0, 4, 0);
  const auto twice = is_refused("cannot be written, as its strides [0] may reach an element twice");
  EXPECT_THAT([&] { ops::scal(2, x, stream()); }, twice);
  EXPECT_THAT([&] { ops::axpy(2, y, x, stream()); }, twice);
  EXPECT_THAT([&] { ops::blas_copy(y, x, stream()); }, twice);
  EXPECT_THAT([&] { ops::swap(x, y, stream()); }, twice);
}

TEST_P(Level1, OperandsMayOverlap) {
  const Tensor x = make({{4}, {1, 2, 3, 4}});
  EXPECT_EQ(copies_in([&] { ops::axpy(1, x, x, stream()); }), 0U);
  ops::swap(x, x, stream());
  ops::blas_copy(x, x, stream());
  EXPECT_THAT(values_of(x).data, ElementsAre(2, 4, 6, 8));
  EXPECT_EQ(copies_in([&] { ops::axpy(1, x.slice(0, 0, 3), x.slice(0, 1, 4), stream()); }), 1U);
  EXPECT_THAT(values_of(x).data, ElementsAre(2, 6, 10, 14));
  ops::blas_copy(x.flip(0), x, stream());
  ops::swap(x.slice(0, 0, 4, 2), x.slice(0, 1, 4, 2), stream());
  EXPECT_THAT(values_of(x).data, ElementsAre(10, 14, 2, 6));
  EXPECT_THAT([&] { ops::swap(x, x.flip(0), stream()); }, is_refused("x and y are both written, and may overlap"));
}

TEST_P(Level1, SixteenBitSumsAreF32) {
  for (const ElementType type : {ElementType::f16, ElementType::bf16}) {
    const Tensor x = make({{1025}, std::vector<double>(1025, 4096)}, type);
    const Tensor sum = ops::dot(x, x, stream());
    EXPECT_EQ(sum.type(), ElementType::f32);
    EXPECT_EQ(ops::item<double>(sum), 1025.0 * 4096 * 4096);
    EXPECT_EQ(ops::item<double>(ops::asum(x, stream())), 1025 * 4096);
    EXPECT_TRUE(near(ops::nrm2(x, stream()), {{}, {std::sqrt(1025) * 4096}}));
  }
}

TEST_P(Level1, Nrm2DoesNotOverflowOnTheWay) {
  EXPECT_TRUE(near(ops::nrm2(make({{2}, {3e30, 4e30}}), stream()), {{}, {5e30}}));
  EXPECT_TRUE(near(ops::nrm2(make({{2}, {3e-200, 4e-200}}, ElementType::f64), stream()), {{}, {5e-200}}));
}

TEST_P(Level1, IamaxFindsTheFirstInCOrderAndCountsFromZero) {
  for (const Arrangement arrangement : arrangements) {
    const Tensor position = ops::iamax(make({{2, 3}, {1, 2, -7, 7, 0, 7}}, ElementType::f32, arrangement), stream());
    EXPECT_EQ(to_string(position), "i64[]");
    EXPECT_EQ(ops::item<Index>(position), 2);
  }
  const double nan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_THAT(ops::item<Index>(ops::iamax(make({{2}, {nan, nan}}), stream())), testing::AnyOf(0, 1));
}

TEST_P(Level1, OnlyWhatNoIncrementReachesIsCopied) {
  const Values values = random_values({6, 5}, 1);
  const auto copies = [&](Arrangement of_x, Arrangement of_y) {
    const Tensor x = make(values, ElementType::f32, of_x);
    const Tensor y = make(values, ElementType::f32, of_y);
    return copies_in([&] {
      ops::axpy(2, x, y, stream());
      ops::blas_copy(x, y, stream());
      ops::nrm2(x, stream());
    });
  };
  using enum Arrangement;
  EXPECT_EQ(copies(c, c), 0U);
  EXPECT_EQ(copies(fortran, fortran), 0U);
  EXPECT_EQ(copies(reversed, c), 0U);
  EXPECT_EQ(copies(c, fortran), 1U);
  EXPECT_EQ(copies(fortran, block), 1U);
  const Tensor matrix = make(values);
  EXPECT_EQ(copies_in([&] { ops::swap(matrix.select(1, 0), matrix.select(1, 3), stream()); }), 0U);
  EXPECT_EQ(copies_in([&] { ops::iamax(matrix.diagonal(), stream()); }), 0U);
}

TEST_P(Level1, RefusesWrongShapesAndTypes) {
  const Tensor x = make({{2}, {1, 2}});
  const Tensor integers = make({{2}, {1, 2}}, ElementType::i32);
  EXPECT_THAT([&] { ops::axpy(1, x, make({{3}, {1, 2, 3}}), stream()); },
              is_refused("axpy(x: f32[2], y: f32[3]): the extents must be the same"));
  EXPECT_THAT([&] { ops::dot(x, make({{2}, {1, 2}}, ElementType::f64), stream()); },
              is_refused("dot(x: f32[2], y: f64[2]): the types must be the same"));
  const auto not_floating = is_refused("the type must be one of f64, f32, f16, bf16");
  EXPECT_THAT([&] { ops::scal(2, integers, stream()); }, not_floating);
  EXPECT_THAT([&] { ops::swap(integers, integers, stream()); }, not_floating);
  EXPECT_THAT([&] { ops::blas_copy(integers, integers, stream()); }, not_floating);
  EXPECT_THAT([&] { ops::asum(integers, stream()); }, not_floating);
  EXPECT_THAT([&] { ops::iamax(integers, stream()); }, not_floating);
  EXPECT_THAT([&] { ops::iamax(Tensor{}, stream()); }, is_refused("iamax(x: f32[0]): there must be at least one"));
}

}  // namespace
}  // namespace tidemark::test
