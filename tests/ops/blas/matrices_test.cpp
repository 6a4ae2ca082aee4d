#include <limits>

#include "tidemark/ops/blas.hpp"

#include "ops/support/fixture.hpp"

namespace tidemark::test {
namespace {

using ops::Diagonal;
using ops::Triangle;

TIDEMARK_OP_SUITE(Matrices);

Values all(const Dims& extents, double value) {
  return {extents, std::vector<double>(static_cast<std::size_t>(ops::Layout::dense(extents).size()), value)};
}

TEST_P(Matrices, GemvAgrees) {
  for (const auto& [m, n] : {std::pair<Index, Index>{37, 21}, {1, 9}, {9, 1}, {1, 1}, {0, 3}, {3, 0}}) {
    const std::vector inputs{random_values({m, n}, 1), random_values({n}, 2), random_values({m}, 3, 4, 5)};
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      ops::gemv(1.5, in[0], in[1], -2, in[2], on);
      return in;
    });
  }
}

TEST_P(Matrices, GemmAgrees) {
  const std::vector<std::array<Dims, 3>> shapes{
      {{{37, 21}, {21, 11}, {37, 11}}},    {{{1, 9}, {9, 1}, {1, 1}}},
      {{{5, 1}, {1, 7}, {5, 7}}},          {{{3, 0}, {0, 4}, {3, 4}}},
      {{{0, 3}, {3, 4}, {0, 4}}},          {{{3, 5, 7}, {3, 7, 2}, {3, 5, 2}}},
      {{{5, 7}, {3, 7, 2}, {3, 5, 2}}},    {{{4, 1, 5, 3}, {2, 3, 3}, {4, 2, 5, 3}}},
      {{{2, 3}, {3, 2}, {2, 1, 3, 2, 2}}}, {{{1, 2, 3}, {3, 2}, {0, 2, 2}}}};
  for (const auto& [a, b, c] : shapes) {
    SCOPED_TRACE(to_string(a) + " by " + to_string(b));
    const std::vector inputs{random_values(a, 1), random_values(b, 2), random_values(c, 3, 4, 5)};
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      ops::gemm(1.5, in[0], in[1], -2, in[2], on);
      return Tensors{in[2], ops::matmul(in[0], in[1], on)};
    });
  }
}

TEST_P(Matrices, MatmulTakesVectors) {
  const std::vector inputs{random_values({7}, 1), random_values({2, 7, 7}, 2)};
  expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
    return Tensors{ops::matmul(in[0], in[1], on), ops::matmul(in[1], in[0], on), ops::matmul(in[0], in[0], on)};
  });
}

TEST_P(Matrices, TrsmAgrees) {
  for (const Dims& extents : {Dims{19, 5}, Dims{7}, Dims{1, 3}, Dims{3, 0}, Dims{0, 3}}) {
    const Index n = extents[0];
    Values a = random_values({n, n}, 1, -0.2, 0.2);
    for (std::size_t i = 0; i < a.data.size(); i += static_cast<std::size_t>(n) + 1) a.data[i] += 2;
    const std::vector inputs{a, random_values(extents, 2), random_values(extents, 3)};
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      ops::trsm(1.5, in[0], Triangle::lower, Diagonal::stored, in[1], on);
      ops::trsm(-1, in[0], Triangle::upper, Diagonal::unit, in[2], on);
      return in;
    });
  }
}

TEST_P(Matrices, MatchPyTorch) {
  const auto reference = load_reference("blas");
  const auto given = [&](const char* name) { return make(reference.at(name), ElementType::f64); };
  const Tensor x = given("gemv.x");
  const Tensor y = given("gemv.y");
  ops::gemv(1.5, given("gemv.a"), x, -0.5, y, stream());
  EXPECT_TRUE(near(y, reference.at("gemv.result")));

  const Tensor a = given("gemm.a");
  const Tensor b = given("gemm.b");
  const Tensor c = given("gemm.c");
  ops::gemm(1.5, a, b, -0.5, c, stream());
  EXPECT_TRUE(near(c, reference.at("gemm.result")));
  EXPECT_TRUE(near(ops::matmul(a, b, stream()), reference.at("matmul.batches")));
  EXPECT_TRUE(near(ops::matmul(x, b, stream()), reference.at("matmul.row")));
  EXPECT_TRUE(near(ops::matmul(a, x, stream()), reference.at("matmul.column")));
  EXPECT_TRUE(near(ops::matmul(x, x, stream()), reference.at("matmul.inner")));

  const auto solved = [&](Triangle triangle, Diagonal diagonal) {
    Tensor sides = given("trsm.b");
    ops::trsm(2, given("trsm.a"), triangle, diagonal, sides, stream());
    return sides;
  };
  EXPECT_TRUE(near(solved(Triangle::lower, Diagonal::stored), reference.at("trsm.lower_stored")));
  EXPECT_TRUE(near(solved(Triangle::lower, Diagonal::unit), reference.at("trsm.lower_unit")));
  EXPECT_TRUE(near(solved(Triangle::upper, Diagonal::stored), reference.at("trsm.upper_stored")));
  EXPECT_TRUE(near(solved(Triangle::upper, Diagonal::unit), reference.at("trsm.upper_unit")));
}

TEST_P(Matrices, WithBetaZeroTheOutputIsNotRead) {
  for (const ElementType type : floating) {
    for (const Index k : {3, 0}) {
      const Tensor a = make(all({2, k}, 1), type);
      const Tensor poisoned = make(all({3, 2}, std::numeric_limits<double>::quiet_NaN()), type);
      ops::gemm(2, a, a.transpose(), 0, poisoned.slice(0, 0, 2), stream());
      ops::gemv(2, a, a.select(0, 0), 0, poisoned.select(0, 2), stream());
      EXPECT_TRUE(near(poisoned, all({3, 2}, 2 * static_cast<double>(k)))) << to_string(type);
      const Tensor unwritten = ops::make_tensor(runtime(), type, {2, 2});
      ops::gemm(1, a, a.transpose(), 0, unwritten, stream());
      EXPECT_TRUE(near(unwritten, all({2, 2}, static_cast<double>(k)))) << to_string(type);
    }
  }
}

TEST_P(Matrices, OrdersBlocksAndTransposesAreNotCopied) {
  const auto square = [&](Arrangement arrangement) { return make(all({5, 5}, 1), ElementType::f32, arrangement); };
  for (const Arrangement of_inputs : {Arrangement::c, Arrangement::fortran, Arrangement::block}) {
    for (const Arrangement of_output : {Arrangement::c, Arrangement::fortran, Arrangement::block}) {
      const Tensor a = square(of_inputs);
      const Tensor c = square(of_output);
      const auto work = [&] {
        ops::gemm(1, a, a.transpose(), 1, c, stream());
        ops::gemv(1, a, a.select(1, 2).flip(0), 1, c.diagonal(), stream());
        ops::trsm(1, a, Triangle::upper, Diagonal::stored, c, stream());
        ops::matmul(a.broadcast_to({3, 5, 5}), c.select(1, 0), stream());
      };
      EXPECT_EQ(copies_in(work), 0U);
    }
  }
  EXPECT_EQ(copies_in([&] { ops::matmul(square(Arrangement::gaps), square(Arrangement::c), stream()); }), 1U);
}

TEST_P(Matrices, HeadsThatInterleaveAreOneBatch) {
  const Values values = random_values({6, 4, 8}, 1);
  const Tensor heads = make(values).transpose(0, 1);
  const Tensor scores = make(all({6, 4, 6}, 0)).transpose(0, 1);
  EXPECT_EQ(copies_in([&] { ops::gemm(1, heads, heads.transpose(), 0, scores, stream()); }), 0U);
  const Tensor dense = make(values_of(heads), ElementType::f64);
  EXPECT_TRUE(near(scores, values_of(ops::matmul(dense, dense.transpose(), stream()))));
}

TEST_P(Matrices, TheOutputMayBeAnInput) {
  const Tensor a = make({{2, 2}, {1, 2, 3, 4}});
  ops::gemm(1, a, a, 1, a, stream());
  EXPECT_THAT(values_of(a).data, testing::ElementsAre(8, 12, 18, 26));
}

TEST_P(Matrices, SixteenBitProductsAddUpInF32) {
  // Long sums tempt a library to split them, and here the parts overflow f16 though the whole is small.
  constexpr Index k = 8192;
  Values signs = all({k, 8}, 256);
  std::fill(signs.data.begin() + k * 4, signs.data.end(), -256);
  std::fill_n(signs.data.begin(), 8, 257);
  const Tensor a = make(all({8, k}, 8), ElementType::f16);
  const Tensor b = make(signs, ElementType::f16);
  ops::configure(runtime(), {.tf32 = true});
  EXPECT_TRUE(near(ops::matmul(a, b, stream()), all({8, 8}, 8)));
  const Tensor y = ops::make_tensor(runtime(), ElementType::f16, {8});
  ops::gemv(1, a, b.select(1, 0), 0, y, stream());
  EXPECT_TRUE(near(y, all({8}, 8)));
}

TEST_P(Matrices, Tf32IsTheCallersChoice) {
  constexpr double needs_13_bits = 1 + 1.0 / 4096;
  const Tensor a = make(all({512, 512}, needs_13_bits));
  const Tensor b = make(all({512, 512}, 1));
  const auto product = [&] { return ops::item<double>(ops::matmul(a, b, stream()).select(0, 0).select(0, 0)); };
  EXPECT_EQ(product(), 512 * needs_13_bits);
  ops::configure(runtime(), {.tf32 = true});
  EXPECT_EQ(product(), on_gpu() ? 512 : 512 * needs_13_bits);  // from Ampere on
  ops::configure(runtime(), {});
  EXPECT_EQ(product(), 512 * needs_13_bits);
}

TEST_P(Matrices, RefuseWrongShapesAndTypes) {
  const auto ones = [&](const Dims& extents) { return make(all(extents, 1)); };
  const auto gemm = [&](const Dims& a, const Dims& b, const Dims& c) {
    return [&, a, b, c] { ops::gemm(1, ones(a), ones(b), 0, ones(c), stream()); };
  };
  EXPECT_THAT(gemm({2, 3}, {4, 5}, {2, 5}),
              is_refused("gemm(a: f32[2, 3], b: f32[4, 5], c: f32[2, 5]): a has 3 columns, but b has 4 rows"));
  EXPECT_THAT(gemm({2, 3}, {3, 5}, {5, 2}), is_refused("c must have 2 rows and 5 columns"));
  EXPECT_THAT(gemm({3}, {3, 5}, {1, 5}), is_refused("each must have at least two axes"));
  EXPECT_THAT(gemm({4, 2, 3}, {3, 5}, {2, 5}), is_refused("[4] cannot be broadcast to []"));
  const auto matmul = [&](const Dims& a, const Dims& b) {
    return [&, a, b] { ops::matmul(ones(a), ones(b), stream()); };
  };
  EXPECT_THAT(matmul({2, 1, 1}, {3, 1, 1}), is_refused("[3] cannot be broadcast to [2]"));
  EXPECT_THAT(matmul({}, {1}), is_refused("each must have at least one axis"));
  EXPECT_THAT(matmul({2}, {3}), is_refused("a has 2 columns, but b has 3 rows"));
  EXPECT_THAT([&] { ops::matmul(ones({1}), make(all({1}, 1), ElementType::f16), stream()); },
              is_refused("the types must be the same"));
  EXPECT_THAT([&] { ops::gemv(1, ones({2, 3}), ones({2}), 0, ones({3}), stream()); },
              is_refused("x must be [3] and y must be [2]"));
  EXPECT_THAT([&] { ops::gemv(1, ones({2}), ones({2}), 0, ones({2}), stream()); }, is_refused("a must be a matrix"));
  const auto trsm = [&](const Dims& a, const Dims& b) {
    return [&, a, b] { ops::trsm(1, ones(a), Triangle::lower, Diagonal::unit, ones(b), stream()); };
  };
  EXPECT_THAT(trsm({2, 3}, {2}), is_refused("a must be a square matrix"));
  EXPECT_THAT(trsm({2, 2}, {3, 2}), is_refused("b must be a vector or a matrix with 2 rows"));
}

}  // namespace
}  // namespace tidemark::test
