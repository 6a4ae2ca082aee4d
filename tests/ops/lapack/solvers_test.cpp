#include "tidemark/ops/lapack.hpp"

#include "ops/lapack/algebra.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(Solvers);

TEST_P(Solvers, SolveAndInverseAgree) {
  for (const Dims& sides : {Dims{29, 3}, Dims{7}, Dims{1, 1}, Dims{3, 0}, Dims{0, 3}, Dims{0}}) {
    const std::vector inputs{well_conditioned(sides[0], sides[0]), random_values(sides, 2)};
    expect_agreement(wide_floating, inputs, [](const Tensors& in, const Stream& on) {
      const Tensor needs_pivots = in[0].flip(0);
      return Tensors{ops::solve(needs_pivots, in[1], on), ops::inverse(needs_pivots, on), in[0], in[1]};
    });
  }
}

TEST_P(Solvers, LeastSquaresAgrees) {
  for (const auto& [m, n] : {std::pair<Index, Index>{41, 9}, {9, 41}, {7, 7}, {1, 1}, {3, 0}, {0, 3}}) {
    const std::vector inputs{well_conditioned(m, n), random_values({m, 3}, 2)};
    expect_agreement(wide_floating, inputs, [](const Tensors& in, const Stream& on) {
      return Tensors{ops::least_squares(in[0], in[1], on), ops::least_squares(in[0], in[1].select(1, 1), on),
                     ops::least_squares(in[0], in[1].slice(1, 0, 0), on), in[0], in[1]};
    });
  }
}

TEST_P(Solvers, LeaveSmallResiduals) {
  const Tensor a = make(random_values({150, 150}, 1), ElementType::f64);
  const Tensor b = make(random_values({150, 2}, 2), ElementType::f64);
  EXPECT_TRUE(near(product(a, ops::solve(a, b, stream())), values_of(b), 1e-9));
  EXPECT_TRUE(near(product(a, ops::inverse(a, stream())), identity(150), 1e-9));
  EXPECT_TRUE(near(product(a, ops::least_squares(a, b, stream())), values_of(b), 1e-9));
}

TEST_P(Solvers, AVectorGivesAVector) {
  const Tensor line = make({{3, 2}, {1, 0, 1, 1, 1, 2}});
  EXPECT_TRUE(near(ops::least_squares(line, make({{3}, {1, 4, 4}}), stream()), {{2}, {1.5, 1.5}}));
  EXPECT_TRUE(near(ops::solve(line.slice(0, 1, 3), make({{2}, {3, 5}}), stream()), {{2}, {1, 2}}));
  EXPECT_TRUE(near(ops::least_squares(make({{0, 2}, {}}), make({{0}, {}}), stream()), {{2}, {0, 0}}));
}

TEST_P(Solvers, MatchPyTorch) {
  const auto reference = load_reference("lapack");
  const auto given = [&](const std::string& name) { return make(reference.at(name), ElementType::f64); };
  for (const std::string shape : {"tall", "wide", "square"}) {
    const Tensor x = ops::least_squares(given(shape + ".a"), given(shape + ".b"), stream());
    EXPECT_TRUE(near(x, reference.at(shape + ".least_squares"))) << shape;
  }
  EXPECT_TRUE(near(ops::solve(given("square.a"), given("square.b"), stream()), reference.at("square.solve")));
  EXPECT_TRUE(near(ops::inverse(given("square.a"), stream()), reference.at("square.inverse")));
}

}  // namespace
}  // namespace tidemark::test
