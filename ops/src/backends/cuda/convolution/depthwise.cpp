// How the depthwise kernels divide a problem among their threads.

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "backends/cuda/convolution/algorithms.hpp"
#include "backends/cuda/vendor.hpp"

namespace tidemark::ops::convolution {
namespace {

/// Few blocks spend less on loading or summing filters, and many end together. Timing decides.
constexpr std::array blocks_per_multiprocessor{4, 2, 3, 6, 24, 96};
/// So that offsets within a tile, and the count of tiles with a grid's worth added, fit an int.
constexpr Index most_channels = 1 << 24;
constexpr Index most_places = 1 << 28;

bool has_kernel(const Problem& problem) {
  const dnn::Convolution& how = problem.how;
  const Index channels = problem.x[1];
  if (problem.x.size() != 4 || how.groups != channels || problem.y[1] != channels) return false;
  const Index size = problem.w[2];
  const bool fits = channels <= most_channels && Layout::dense(problem.x).size() / channels <= most_places;
  return problem.type != ElementType::f64 && fits && (size == 3 || size == 5 || size == 7) && problem.w[3] == size &&
         (how.stride == Dims{1, 1} || how.stride == Dims{2, 2}) && how.dilation == Dims{1, 1} &&
         std::ranges::max(how.padding) < size;
}

/// The widest group that leaves few threads without a channel. Eight threads read a whole sector.
int channel_threads_for(int threads) {
  int width = warp_threads;
  while (width > 8 && divide_up(threads, width) * width * 8 > Index{threads} * 9) width /= 2;
  return width;
}

Depthwise plan_depthwise(const Problem& problem) {
  const bool transposed = problem.direction == Direction::backward_data;
  const auto size = static_cast<int>(problem.w[2]);
  const auto stride = static_cast<int>(problem.how.stride[0]);
  const Stencil stencil{problem.channels_last(), size, transposed ? 1 : stride, transposed ? stride : 1};

  Depthwise plan{.type = problem.type,
                 .stencil = stencil,
                 .makes_filter = problem.direction == Direction::backward_filter,
                 .mirrored = problem.how.flipped != transposed,
                 .channels = static_cast<int>(problem.x[1]),
                 .source = plane_of(transposed ? problem.y : problem.x),
                 .places = plane_of(transposed ? problem.x : problem.y),
                 .clamp = problem.epilogue.value_or(Clamp{})};
  const auto tiles_along = [&](int Pair::* axis, Index given_padding) {
    const auto padding = static_cast<int>(transposed ? size - 1 - given_padding : given_padding);
    plan.first_place.*axis = -(padding % stencil.up);
    plan.first_source.*axis = (plan.first_place.*axis - padding) / stencil.up;
    return Divisor{divide_up(plan.places.*axis - plan.first_place.*axis, stencil.tile().*axis)};
  };
  plan.tile_rows = tiles_along(&Pair::y, problem.how.padding[0]);
  plan.tile_columns = tiles_along(&Pair::x, problem.how.padding[1]);
  plan.tiles = static_cast<int>(problem.x[0] * plan.tile_rows.value() * plan.tile_columns.value());
  plan.channel_threads = stencil.channels_last
                             ? channel_threads_for(plan.channels / stencil.lanes(element_size(problem.type)))
                             : depthwise_threads / warp_threads;
  return plan;
}

Algorithm as_algorithm(const Depthwise& plan, Direction direction) {
  const PartialSums sums{plan.type, Index{plan.channels} * plan.stencil.size * plan.stencil.size, plan.shares};
  const auto run = [=](const Operands& operands) {
    const bool transposed = direction == Direction::backward_data;
    Depthwise call = plan;
    call.source_data = transposed ? operands.y : operands.x;
    call.place_data = transposed ? operands.x : operands.y;
    call.filter_data = plan.makes_filter ? operands.scratch : operands.w;
    call.bias = operands.bias;
    vendor_call<"kernel.depthwise">([&] { return start_kernel(call, operands.stream); });
    if (!plan.makes_filter) return;
    vendor_call<"kernel.sum_parts">([&] { return start_kernel(sums, operands.scratch, operands.w, operands.stream); });
  };
  return {fmt::format("depthwise in {} shares", plan.shares), plan.makes_filter ? sums.bytes() : 0, run};
}

}  // namespace

Algorithms depthwise_algorithms(const Problem& problem, const Libraries& libraries) {
  if (!has_kernel(problem)) return {};
  Algorithms found;
  Depthwise plan = plan_depthwise(problem);
  const int lanes = plan.stencil.lanes(element_size(problem.type));
  if (plan.channels % lanes != 0) return {};

  const Index groups = divide_up(plan.channels, Index{plan.channel_threads} * lanes);
  const Index rounds = divide_up(plan.tiles, depthwise_threads / plan.channel_threads);
  std::vector<int> tried;
  for (const Index blocks : blocks_per_multiprocessor) {
    const Index most = std::max(blocks * libraries.multiprocessors / groups, Index{1});
    // The fewest that take no more rounds each.
    plan.shares = static_cast<int>(divide_up(rounds, divide_up(rounds, most)));
    if (std::ranges::find(tried, plan.shares) != tried.end()) continue;
    tried.push_back(plan.shares);
    Algorithm algorithm = as_algorithm(plan, problem.direction);
    if (algorithm.scratch_bytes <= problem.scratch_limit) found.push_back(std::move(algorithm));
  }
  return found;
}

}  // namespace tidemark::ops::convolution
