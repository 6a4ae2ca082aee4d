#include <limits>

#include "tidemark/ops/lapack.hpp"

#include "ops/lapack/algebra.hpp"

namespace tidemark::test {
namespace {

using ops::NumericalError;
using Reason = NumericalError::Reason;

TIDEMARK_OP_SUITE(LapackFailures);

auto fails_as(Reason reason, const std::string& text) {
  return testing::Throws<NumericalError>(
      testing::AllOf(testing::Property(&NumericalError::reason, reason),
                     testing::Property(&NumericalError::what, testing::HasSubstr(text))));
}

/// Whether the op shows that its input was not finite, in its result or by throwing.
bool is_noticed(const std::function<Tensor()>& op) {
  try {
    return std::ranges::any_of(values_of(op()).data, [](double value) { return !std::isfinite(value); });
  } catch (const NumericalError&) {
    return true;
  }
}

TEST_P(LapackFailures, ASingularMatrixIsNamed) {
  for (const ElementType type : wide_floating) {
    const Tensor a = make({{3, 3}, {1, 2, 0, 2, 4, 1, 4, 8, 5}}, type);
    const Tensor b = make({{3}, {1, 2, 3}}, type);
    EXPECT_THAT([&] { ops::solve(a, b, stream()); },
                fails_as(Reason::singular, "solve(a: " + to_string(a) + ", b: " + to_string(b) +
                                               "): a is singular, as column 1 has no pivot"));
    EXPECT_THAT([&] { ops::inverse(a, stream()); }, fails_as(Reason::singular, "inverse(a: "));
    const Tensor lacking = make({{3, 2}, {1, 0, 2, 0, 3, 0}}, type);
    EXPECT_THAT([&] { ops::least_squares(lacking, b, stream()); },
                fails_as(Reason::singular, "a does not have full rank, as column 1 adds nothing"));
    EXPECT_THAT([&] { ops::least_squares(lacking.transpose(), b.slice(0, 0, 2), stream()); },
                fails_as(Reason::singular, "as row 1 adds nothing"));
    EXPECT_THAT(values_of(b).data, testing::ElementsAre(1, 2, 3));
    EXPECT_TRUE(near(ops::solve(make(identity(3), type), b, stream()), values_of(b)));
  }
}

TEST_P(LapackFailures, ARunOfFailuresLeavesNothingBehind) {
  const Tensor zeros = make({{2, 1}, {0, 0}});
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT([&] { ops::least_squares(zeros, zeros, stream()); }, fails_as(Reason::singular, "column 0"));
  }
  EXPECT_TRUE(near(ops::cholesky(make({{1, 1}, {9}}), stream()), {{1, 1}, {3}}));
}

TEST_P(LapackFailures, ABlockThatIsNotPositiveDefiniteIsNamed) {
  EXPECT_THAT([&] { ops::cholesky(make({{3, 3}, {1, 0, 0, 2, 1, 0, 0, 0, 1}}), stream()); },
              fails_as(Reason::not_positive_definite,
                       "cholesky(a: f32[3, 3]): a is not positive definite, as its leading 2 by 2 block is not"));
  EXPECT_THAT([&] { ops::cholesky(make({{1, 1}, {0}}), stream()); }, fails_as(Reason::not_positive_definite, "1 by 1"));
}

TEST_P(LapackFailures, QrAndCholeskyDoNotHideNan) {
  for (const Index n : {1, 5, 70}) {
    for (const bool everywhere : {false, true}) {
      SCOPED_TRACE(testing::Message() << n << (everywhere ? ", everywhere" : ", once"));
      const Tensor b = make(positive_definite(n));
      const Tensor a = make(positive_definite(n));
      ops::fill(everywhere ? a : a.select(0, n - 1).select(0, n / 2), std::nan(""), stream());
      EXPECT_TRUE(is_noticed([&] { return ops::qr(a, stream()).r; }));
      EXPECT_TRUE(is_noticed([&] { return ops::cholesky(a, stream()); }));
      EXPECT_TRUE(is_noticed([&] { return ops::least_squares(a, b, stream()); }));
    }
  }
}

TEST_P(LapackFailures, TheRestDoNotStartOnNanOrInf) {
  for (const double value : {std::nan(""), -std::numeric_limits<double>::infinity()}) {
    for (const ElementType type : wide_floating) {
      const Tensor a = make({{2, 2}, {1, 2, value, 4}}, type);
      const auto not_finite = fails_as(Reason::not_finite, "[2, 2]): a holds NaN or Inf");
      EXPECT_THAT([&] { ops::lu(a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::solve(a, a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::inverse(a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::svd(a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::singular_values(a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::symmetric_eigen(a, stream()); }, not_finite);
      EXPECT_THAT([&] { ops::symmetric_eigenvalues(a, stream()); }, not_finite);
    }
  }
  const Tensor large = make(positive_definite(300));
  ops::fill(large.select(0, 299).select(0, 299), std::nan(""), stream());
  EXPECT_THAT([&] { ops::inverse(large, stream()); }, fails_as(Reason::not_finite, "a holds NaN or Inf"));
  EXPECT_TRUE(near(ops::singular_values(make({{2, 2}, {3e30, 0, 0, -2e30}}), stream()), {{2}, {3e30, 2e30}}));
}

TEST_P(LapackFailures, WrongShapesAndTypesAreRefused) {
  const Tensor wide = make(random_values({2, 3}, 1));
  const Tensor square = make(identity(3));
  EXPECT_THAT([&] { ops::qr(wide.select(0, 0), stream()); }, is_refused("qr(a: f32[3]): a must be a matrix"));
  EXPECT_THAT([&] { ops::svd(make(identity(2), ElementType::f16), stream()); },
              is_refused("svd(a: f16[2, 2]): the type must be one of f64, f32"));
  EXPECT_THAT([&] { ops::solve(square, make(identity(3), ElementType::f64), stream()); },
              is_refused("the types must be the same"));
  EXPECT_THAT([&] { ops::cholesky(wide, stream()); }, is_refused("a must be square"));
  EXPECT_THAT([&] { ops::inverse(wide, stream()); }, is_refused("a must be square"));
  EXPECT_THAT([&] { ops::symmetric_eigen(wide, stream()); }, is_refused("a must be square"));
  EXPECT_THAT([&] { ops::solve(square, wide, stream()); }, is_refused("b must be a vector or a matrix with 3 rows"));
  EXPECT_THAT([&] { ops::least_squares(wide, square, stream()); }, is_refused("with 2 rows"));
}

TEST_P(LapackFailures, SizesBeyondIntAreRefused) {
  const Tensor one = make({{}, {1}});
  EXPECT_THAT([&] { ops::lu(one.broadcast_to({Index{1} << 31, 1}), stream()); },
              is_refused("each extent must be below 2^31"));
  EXPECT_THAT([&] { ops::qr(one.broadcast_to({1 << 16, 1 << 15}), stream()); },
              is_refused("a matrix must have fewer than 2^31 elements"));
}

}  // namespace
}  // namespace tidemark::test
