#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "ops/support/fixture.hpp"

// Matrix arithmetic in plain loops, so that a residual owes nothing to the ops.
namespace tidemark::test {

inline double at(const Values& matrix, Index row, Index column) {
  return matrix.data.at(static_cast<std::size_t>(row * matrix.extents[1] + column));
}

Values tabulate(Index rows, Index columns, auto element) {
  Values matrix{{rows, columns}, {}};
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < columns; ++j) matrix.data.push_back(element(i, j));
  }
  return matrix;
}

inline Values identity(Index n) {
  return tabulate(n, n, [](Index i, Index j) { return i == j ? 1.0 : 0.0; });
}

inline Values product(const Values& a, const Values& b) {
  return tabulate(a.extents[0], b.extents[1], [&](Index i, Index j) {
    double sum = 0;
    for (Index k = 0; k < a.extents[1]; ++k) sum += at(a, i, k) * at(b, k, j);
    return sum;
  });
}

inline Values product(const Tensor& a, const Tensor& b) { return product(values_of(a), values_of(b)); }

/// a·diag(factors)
inline Values scaled_columns(const Values& a, const Values& factors) {
  return tabulate(a.extents[0], a.extents[1],
                  [&](Index i, Index j) { return at(a, i, j) * factors.data.at(static_cast<std::size_t>(j)); });
}

/// Random, with enough on its diagonal to be well conditioned.
inline Values well_conditioned(Index rows, Index columns) {
  const Values noise = random_values({rows, columns}, 1);
  const double weight = 2 * std::sqrt(rows + columns);
  return tabulate(rows, columns, [&](Index i, Index j) { return at(noise, i, j) + (i == j ? weight : 0); });
}

inline Values positive_definite(Index n) {
  const Values a = well_conditioned(n, n);
  return tabulate(n, n, [&](Index i, Index j) { return at(a, std::max(i, j), std::min(i, j)); });
}

/// Without the signs, which each library chooses for itself.
inline Values magnitudes(const Tensor& tensor) {
  Values values = values_of(tensor);
  for (double& value : values.data) value = std::abs(value);
  return values;
}

inline bool is_upper_triangular(const Tensor& tensor) {
  const Values a = values_of(tensor);
  return a.data == tabulate(a.extents[0], a.extents[1], [&](Index i, Index j) { return i > j ? 0 : at(a, i, j); }).data;
}

inline testing::AssertionResult has_orthonormal_columns(const Tensor& q) {
  return near(product(q.transpose(), q), identity(q.extent(1)), 4 * tolerance(q.type()));
}

}  // namespace tidemark::test
