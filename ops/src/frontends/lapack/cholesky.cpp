#include "frontends/lapack/matrices.hpp"

namespace tidemark::ops {
namespace {

const OpName cholesky_name{"cholesky"};

}  // namespace

Tensor cholesky(const Tensor& a, On stream) {
  Op op{cholesky_name, stream, {in("a", a)}};
  require_square(op, a);
  const Result l = result_copy(op, op.read(a));
  if (a.size() != 0) {
    Lapack& lapack = op.provider().lapack();
    if (const int order = lapack.potrf(l); order != 0) {
      fail(op, NumericalError::Reason::not_positive_definite,
           fmt::format("a is not positive definite, as its leading {0} by {0} block is not", order));
    }
    lapack.clear(l, Lapack::Part::above_diagonal);
  }
  op.finish();
  return l.tensor;
}

}  // namespace tidemark::ops
