#include "fit.hpp"

#include <array>
#include <random>
#include <vector>

#include <tidemark/ops.hpp>
#include <tidemark/scope.hpp>

namespace demo {

Fit fit_polynomial(tidemark::Runtime& runtime) {
  namespace ops = tidemark::ops;
  constexpr ops::Index points = 20'000;
  constexpr std::array coefficients{0.5, -2.0, 0.0, 3.0, 1.0};
  constexpr ops::Index terms = std::ssize(coefficients);

  const tidemark::Scope scope{"fit"};
  std::mt19937 random{2};
  std::vector<double> places;
  std::vector<double> noise;
  for (ops::Index point = 0; point < points; ++point) {
    places.push_back(std::uniform_real_distribution{-1.0, 1.0}(random));
    noise.push_back(std::normal_distribution{0.0, 0.01}(random));
  }

  // Column k of the matrix is xᵏ. In Fortran order, each is dense.
  const tidemark::Stream stream = runtime.make_stream("fitting");
  const ops::Tensor x = ops::from_values(runtime, places, {points}, {.label = "places"});
  const ops::Tensor powers =
      ops::make_tensor(runtime, x.type(), {points, terms}, {.label = "powers"}, ops::Order::fortran);
  ops::fill(powers.select(1, 0), 1, stream);
  for (ops::Index k = 1; k < terms; ++k) ops::multiply(powers.select(1, k - 1), x, powers.select(1, k), stream);

  const ops::Tensor truth = ops::constant(coefficients, {terms}, stream);
  const ops::Tensor y = ops::from_values(runtime, noise, {points}, {.label = "measurements"});
  ops::gemv(1, powers, truth, 1, y, stream);

  // With powers = q·r, the best coefficients solve r·found = qᵀ·y. ops::least_squares would do this in one call.
  const auto [q, r] = ops::qr(powers, stream);
  const ops::Tensor found = ops::matmul(q.transpose(), y, stream);
  ops::trsm(1, r, ops::Triangle::upper, ops::Diagonal::stored, found, stream);

  return {points, ops::item<double>(ops::norm_inf(ops::subtract(found, truth, stream), stream))};
}

}  // namespace demo
