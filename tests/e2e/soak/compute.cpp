// The steps that compute: cycles of a workspace, and ops.

#include <algorithm>
#include <string>

#include "tidemark/ops/blas.hpp"
#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/ops/reduce.hpp"

#include "e2e/soak/require.hpp"
#include "e2e/soak/worker.hpp"

namespace tidemark::soak {

void Worker::cycle_workspace() {
  const Stream& stream = any_stream();
  if (one_in(20)) workspace_.reset();
  if (!workspace_) {
    WorkspacePolicy policy{.min_size = 2_MiB, .max_size = 4_MiB};
    if (one_in(2)) policy.overflow = WorkspacePolicy::Overflow::regrow;
    if (one_in(3)) policy.reset = WorkspacePolicy::Reset::ring;
    workspace_.emplace(runtime_, "worker " + std::to_string(number_), policy);
  }

  const WorkspaceScope scope = workspace_->enter(stream);
  // Each is done with before the next is made, which in a ring may wrap over it.
  for (std::size_t left = 1 + below(4); left > 0; --left) {
    const std::size_t bytes = size_between(1_KiB, 3_MiB);
    const bool on_host = one_in(3);
    void* const raw = on_host ? scope.allocate_host(bytes) : scope.allocate(bytes);
    const Patterns::Seed seed = new_seed();
    patterns_.write(raw, bytes, seed, on_host ? Place{host} : Place{stream});
    patterns_.check(Subject::workspace, raw, bytes, seed, stream);
  }
  const Array borrower = new_array(size_between(4, 1_MiB), {.label = "borrower"});
  check({copy_out(borrower.buffer, any_place()), borrower.seed}, any_place());
  tally_.add(Count::workspace_cycles);
}

/// The sum takes the buffer's place. Its terms are checked when it is.
void Worker::add_to_buffer() {
  if (arrays_.empty()) return;
  Array& array = arrays_[below(arrays_.size())];
  const auto term = static_cast<Patterns::Seed>(below(1000));
  const Buffer<std::int32_t> sum = array.buffer.like({.label = "sum"});
  ops::add(array.buffer, term, sum, any_stream());
  array = {sum, array.seed + term};
  tally_.add(Count::ops);
}

/// There and back, on streams that only the buffers order.
void Worker::transpose_buffer() {
  if (arrays_.empty()) return;
  const Array& array = arrays_[below(arrays_.size())];
  const std::size_t rows = 1 + below(std::min<std::size_t>(array.buffer.size(), 300));
  const std::size_t columns = std::min<std::size_t>(array.buffer.size() / rows, 300);
  const ops::Dims extents{static_cast<ops::Index>(rows), static_cast<ops::Index>(columns)};
  const Buffer<std::int32_t> start = array.buffer.view(0, rows * columns);

  const ops::Tensor turned = ops::dense(ops::Tensor{start, extents}.transpose(), any_stream());
  const Buffer<std::int32_t> back = start.like({.label = "transposed twice"});
  ops::copy(turned.transpose(), ops::Tensor{back, extents}, any_stream());
  check({back, array.seed}, any_place());
  tally_.add(Count::ops, 2);
}

/// Of small whole numbers, so that every result is exact.
void Worker::multiply_matrices() {
  const std::size_t order = 1 + below(48);
  const auto extent = static_cast<ops::Index>(order);
  std::vector<float> values(order * order);
  std::ranges::generate(values, [&] { return static_cast<float>(below(8)); });
  std::vector<float> squared(values.size());
  std::vector<float> sums(order);
  for (std::size_t i = 0; i < squared.size(); ++i) {
    const std::size_t row = i / order;
    for (std::size_t k = 0; k < order; ++k) squared[i] += values[row * order + k] * values[k * order + i % order];
    sums[row] += squared[i];
  }

  const ops::Tensor matrix = ops::from_values(runtime_, values, {extent, extent});
  const ops::Tensor square = ops::matmul(matrix, matrix, any_stream());
  require(ops::to_vector<float>(ops::sum(square, 1, any_stream())) == sums, "a sum of order {} is wrong", order);
  require(ops::to_vector<float>(square) == squared, "a product of order {} is wrong", order);
  tally_.add(Count::ops, 2);
}

}  // namespace tidemark::soak
