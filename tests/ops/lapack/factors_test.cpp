#include <limits>

#include "tidemark/ops/lapack.hpp"

#include "ops/lapack/algebra.hpp"

namespace tidemark::test {
namespace {

using Check = std::function<void(const Tensor& a, const Values& values, double within)>;

class Factors : public OpTest {
 public:
  /// Runs `check` on the matrix in each type and arrangement. It must stay as it is, and need no counted copy.
  void for_each_form(const Values& matrix, const Check& check) {
    for (const ElementType type : wide_floating) {
      for (const Arrangement arrangement : arrangements) {
        const Tensor a = make(matrix, type, arrangement);
        SCOPED_TRACE(to_string(a) + " with strides " + to_string(a.strides()));
        const Values values = values_of(a);
        EXPECT_EQ(copies_in([&] { check(a, values, 4 * tolerance(type)); }), 0U);
        EXPECT_EQ(values_of(a).data, values.data);
      }
    }
  }

  void for_each_shape(const Check& check) {
    for (const Dims& extents : {Dims{41, 17}, Dims{17, 41}, Dims{23, 23}, Dims{1, 1}, Dims{5, 1}, Dims{1, 5},
                                Dims{0, 0}, Dims{3, 0}, Dims{0, 3}}) {
      for_each_form(random_values(extents, 1), check);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Factors, testing::Values("host", "cuda"), [](const auto& each) { return each.param; });

Dims thin(const Tensor& a) { return {a.extent(0), std::min(a.extent(0), a.extent(1))}; }

void check_lu(const ops::Lu& lu, const Values& a, double within) {
  const std::vector<Index> rows = ops::to_vector<Index>(lu.permutation);
  const Values permuted = tabulate(a.extents[0], a.extents[1],
                                   [&](Index i, Index j) { return at(a, rows.at(static_cast<std::size_t>(i)), j); });
  EXPECT_TRUE(near(product(lu.l, lu.u), permuted, within));
  EXPECT_TRUE(is_upper_triangular(lu.u));
  EXPECT_TRUE(is_upper_triangular(lu.l.transpose()));
  EXPECT_THAT(values_of(lu.l.diagonal()).data, testing::Each(1));
}

TEST_P(Factors, Qr) {
  for_each_shape([&](const Tensor& a, const Values& values, double within) {
    const auto [q, r] = ops::qr(a, stream());
    ASSERT_EQ(q.extents(), thin(a));
    EXPECT_TRUE(near(product(q, r), values, within));
    EXPECT_TRUE(has_orthonormal_columns(q));
    EXPECT_TRUE(is_upper_triangular(r));
    EXPECT_TRUE(near(ops::qr_q(a, stream()), values_of(q), 10));
  });
}

TEST_P(Factors, Lu) {
  for_each_shape([&](const Tensor& a, const Values& values, double within) {
    const ops::Lu lu = ops::lu(a, stream());
    ASSERT_EQ(lu.l.extents(), thin(a));
    EXPECT_EQ(lu.permutation.type(), ElementType::i64);
    check_lu(lu, values, within);
  });
}

TEST_P(Factors, ASingularMatrixHasLuAndQrToo) {
  const Values noise = random_values({6, 6}, 1);
  const Values singular = tabulate(6, 6, [&](Index i, Index j) { return j == 2 ? 0 : at(noise, i, j); });
  for_each_form(singular, [&](const Tensor& a, const Values& values, double within) {
    const ops::Lu lu = ops::lu(a, stream());
    check_lu(lu, values, within);
    EXPECT_EQ(at(values_of(lu.u), 2, 2), 0);
    const auto [q, r] = ops::qr(a, stream());
    EXPECT_TRUE(near(product(q, r), values, within));
  });
}

TEST_P(Factors, Svd) {
  for_each_shape([&](const Tensor& a, const Values& values, double within) {
    const auto [u, s, vt] = ops::svd(a, stream());
    ASSERT_EQ(u.extents(), thin(a));
    EXPECT_TRUE(near(product(scaled_columns(values_of(u), values_of(s)), values_of(vt)), values, within));
    EXPECT_TRUE(has_orthonormal_columns(u));
    EXPECT_TRUE(has_orthonormal_columns(vt.transpose()));
    EXPECT_TRUE(std::ranges::is_sorted(values_of(s.flip(0)).data));
    EXPECT_TRUE(near(ops::singular_values(a, stream()), values_of(s)));
  });
}

TEST_P(Factors, SvdTakesAnyScaleAndRank) {
  for (const Index n : {7, 40, 256}) {
    if (n > 40 && !on_gpu()) continue;
    for (const double scale : {1.0, 1e30, 1e-30}) {
      SCOPED_TRACE(testing::Message() << n << " columns, times " << scale);
      const Values full = random_values({n + 3, n}, 1, -scale, scale);
      for (const Values& matrix :
           {full, tabulate(n + 3, n, [&](Index i, Index j) { return j % 3 == 0 ? 0 : at(full, i, j % 2); })}) {
        const Tensor a = make(matrix);
        const auto [u, s, vt] = ops::svd(a, stream());
        EXPECT_TRUE(near(product(scaled_columns(values_of(u), values_of(s)), values_of(vt)), matrix, 4e-4));
        EXPECT_TRUE(near(product(u.transpose(), u), identity(n), 4e-4));
        EXPECT_TRUE(near(ops::singular_values(a, stream()), values_of(s), 10));
      }
    }
  }
}

TEST_P(Factors, SvdConvergesOnAnIllConditionedMatrix) {
  const Values hilbert = tabulate(200, 200, [](Index i, Index j) { return 1 / static_cast<double>(i + j + 1); });
  const auto [u, s, vt] = ops::svd(make(hilbert), stream());
  EXPECT_TRUE(near(product(scaled_columns(values_of(u), values_of(s)), values_of(vt)), hilbert, 1e-3));
}

TEST_P(Factors, SvdOfAMatrixTooLargeForJacobisMethod) {
  if (!on_gpu()) GTEST_SKIP() << "the host has one method for every size";
  constexpr Index n = 1025;
  const Values values = random_values({n, n}, 1);
  const Values probe = random_values({n, 1}, 2);
  const auto [u, s, vt] = ops::svd(make(values, ElementType::f64), stream());
  EXPECT_TRUE(near(product(scaled_columns(values_of(u), values_of(s)), product(values_of(vt), probe)),
                   product(values, probe), 1e-10));
}

TEST_P(Factors, CholeskyAndEigenReadOnlyTheLowerTriangle) {
  for (const Index n : {37, 1, 0}) {
    const Values whole = positive_definite(n);
    const Values lower = tabulate(
        n, n, [&](Index i, Index j) { return i >= j ? at(whole, i, j) : std::numeric_limits<double>::infinity(); });
    for_each_form(lower, [&](const Tensor& a, const Values& /*values*/, double within) {
      const Tensor l = ops::cholesky(a, stream());
      EXPECT_TRUE(near(product(l, l.transpose()), whole, within));
      EXPECT_TRUE(is_upper_triangular(l.transpose()));

      const auto [values, vectors] = ops::symmetric_eigen(a, stream());
      const Values stretched = scaled_columns(values_of(vectors), values_of(values));
      EXPECT_TRUE(near(product(whole, values_of(vectors)), stretched, within));
      EXPECT_TRUE(has_orthonormal_columns(vectors));
      EXPECT_TRUE(std::ranges::is_sorted(values_of(values).data));
      EXPECT_TRUE(near(ops::symmetric_eigenvalues(a, stream()), values_of(values)));
    });
  }
}

// Large enough for the libraries' blocked algorithms, and for more than one pass down a column.
TEST_P(Factors, OfALargerMatrix) {
  const Values values = random_values({300, 130}, 1);
  const Tensor a = make(values, ElementType::f64);
  const auto [q, r] = ops::qr(a, stream());
  EXPECT_TRUE(near(product(q, r), values, 1e-12));
  check_lu(ops::lu(a.transpose(), stream()), values_of(a.transpose()), 1e-11);
  const auto [u, s, vt] = ops::svd(a, stream());
  EXPECT_TRUE(near(product(scaled_columns(values_of(u), values_of(s)), values_of(vt)), values, 1e-11));
  const Tensor l = ops::cholesky(make(positive_definite(300), ElementType::f64), stream());
  EXPECT_TRUE(is_upper_triangular(l.transpose()));
}

TEST_P(Factors, ThoseWithoutFreeSignsAgree) {
  const std::vector inputs{well_conditioned(19, 11), positive_definite(13)};
  expect_agreement(wide_floating, inputs, [](const Tensors& in, const Stream& on) {
    const ops::Lu lu = ops::lu(in[0], on);
    return Tensors{lu.permutation,
                   lu.l,
                   lu.u,
                   ops::singular_values(in[0], on),
                   ops::cholesky(in[1], on),
                   ops::symmetric_eigenvalues(in[1], on)};
  });
}

TEST_P(Factors, MatchPyTorch) {
  const auto reference = load_reference("lapack");
  const auto expect_magnitudes = [&](const Tensor& actual, const std::string& name) {
    EXPECT_TRUE(near(magnitudes(actual), reference.at(name), 1e-11)) << name;
  };
  for (const std::string shape : {"tall", "wide", "square"}) {
    const Tensor a = make(reference.at(shape + ".a"), ElementType::f64);
    const auto [q, r] = ops::qr(a, stream());
    expect_magnitudes(q, shape + ".q");
    expect_magnitudes(r, shape + ".r");
    const ops::Lu lu = ops::lu(a, stream());
    EXPECT_TRUE(near(lu.permutation, reference.at(shape + ".permutation")));
    EXPECT_TRUE(near(lu.l, reference.at(shape + ".l")));
    EXPECT_TRUE(near(lu.u, reference.at(shape + ".u")));
    const auto [u, s, vt] = ops::svd(a, stream());
    expect_magnitudes(u, shape + ".left");
    EXPECT_TRUE(near(s, reference.at(shape + ".s")));
    expect_magnitudes(vt, shape + ".right");
  }
  const Tensor a = make(reference.at("definite.a"), ElementType::f64);
  EXPECT_TRUE(near(ops::cholesky(a, stream()), reference.at("definite.cholesky")));
  const auto [values, vectors] = ops::symmetric_eigen(a, stream());
  EXPECT_TRUE(near(values, reference.at("definite.values")));
  expect_magnitudes(vectors, "definite.vectors");
}

}  // namespace
}  // namespace tidemark::test
