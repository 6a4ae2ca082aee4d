// With very few channels, as in a network's first layer, cuDNN's tiles are mostly padding. It is faster to write out
// every patch of x as a row of a matrix, and to multiply by that.

#include "backends/cuda/convolution/gemm.hpp"
#include "backends/cuda/vendor.hpp"

namespace tidemark::ops::convolution {
namespace {

constexpr Index most_im2col_channels = 4;

Im2col plan_im2col(const Problem& problem, Index depth) {
  const Layout x = problem.layout(problem.x);
  const auto pair = [](const Dims& dims) { return Pair{static_cast<int>(dims[0]), static_cast<int>(dims[1])}; };
  return {.type = problem.type,
          .images = static_cast<int>(problem.x[0]),
          .channels = static_cast<int>(problem.x[1]),
          .depth = static_cast<int>(depth),
          .plane = plane_of(problem.x),
          .window = plane_of(problem.w),
          .places = plane_of(problem.y),
          .padding = pair(problem.how.padding),
          .stride = pair(problem.how.stride),
          .channel_step = static_cast<int>(x.strides[1]),
          .pixel_step = static_cast<int>(x.strides[3])};
}

}  // namespace

Algorithms im2col_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  const dnn::Convolution& how = problem.how;
  if (problem.x.size() != 4 || problem.x[1] > most_im2col_channels || how.groups != 1) return {};
  if (how.flipped || how.dilation != Dims{1, 1} || problem.type == ElementType::f64) return {};
  // Rows are padded with zeros, so that each is aligned for the tensor cores.
  const Index lanes = widest_access / static_cast<Index>(element_size(problem.type));
  const Index weights = Layout::dense(problem.w).size() / problem.w[0];
  const Index depth = divide_up(weights, lanes) * lanes;
  if (problem.bytes({depth}) > Im2col::most_row_bytes) return {};

  Problem pointwise = problem;
  pointwise.x = {problem.y[0], depth, problem.y[2], problem.y[3]};
  pointwise.w = {problem.w[0], depth, 1, 1};
  ScratchLayout scratch;
  const ScratchLayout::Part patches = scratch.add(problem.bytes(pointwise.x));
  const ScratchLayout::Part filters = scratch.add(problem.bytes(pointwise.w));
  if (Layout::dense(pointwise.x).size() > INT32_MAX || scratch.bytes() > problem.scratch_limit) return {};

  Layout in_rows = dnn::image_layout(problem.w, dnn::Channels::last);
  in_rows.strides[0] = depth;
  Algorithms found = product_algorithms(pointwise, dnn::Channels::last, libraries, breadth);
  for (Algorithm& each : found) {
    each.name += ", by im2col";
    each.scratch_bytes += scratch.bytes();
    each.run = [=, run = each.run, plan = plan_im2col(problem, depth), direction = problem.direction,
                rest = scratch.rest(), w = problem.layout(problem.w),
                all_rows = Layout::dense(pointwise.w)](const Operands& given) {
      Operands staged = given;
      staged.x = patches.in(given);
      staged.w = filters.in(given);
      staged.scratch = rest.in(given);
      if (direction != Direction::backward_filter) {
        if (depth > weights) given.copier->fill({staged.w, plan.type, all_rows}, {});
        given.copier->copy({given.w, plan.type, w}, {staged.w, plan.type, in_rows});
      }
      if (direction != Direction::backward_data) {
        vendor_call<"kernel.im2col">([&] { return start_im2col(plan, given.x, staged.x, given.stream); });
      }
      run(staged);
      if (direction == Direction::backward_filter)
        given.copier->copy({staged.w, plan.type, in_rows}, {given.w, plan.type, w});
      if (direction == Direction::backward_data) {
        vendor_call<"kernel.col2im">([&] { return start_col2im(plan, staged.x, given.x, given.stream); });
      }
    };
  }
  return found;
}

}  // namespace tidemark::ops::convolution
