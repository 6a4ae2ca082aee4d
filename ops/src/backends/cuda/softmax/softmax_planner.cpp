#include "backends/cuda/softmax/softmax_planner.hpp"

#include <algorithm>
#include <bit>

#include "backends/cuda/kernels/loop_nest_of.hpp"

namespace tidemark::ops {
namespace {

using Packing = SoftmaxPlan::Packing;

/// About what the largest GPU runs at once.
constexpr Index blocks_in_wave = 512;

Index power_of_two_from(Index count) { return static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(count))); }

Index misalignment(const void* address) {
  return static_cast<Index>(reinterpret_cast<std::uintptr_t>(address) % widest_access);
}

/// Whether some line does not start or end with an aligned pack.
bool is_ragged(const SoftmaxPlan& plan, Index lanes) { return misalignment(plan.to) != 0 || plan.length % lanes != 0; }

Packing packing_for(const SoftmaxPlan& plan, Index lanes) {
  const auto is_like_output = [&](const void* input) { return misalignment(input) == misalignment(plan.to); };
  if (!std::ranges::all_of(plan.inputs, is_like_output)) return Packing::none;
  if (plan.stride > 1) return misalignment(plan.to) == 0 && plan.stride % lanes == 0 ? Packing::across : Packing::none;
  // A ragged line needs a member for each element of a pack, and those members should have packs too.
  return !is_ragged(plan, lanes) || plan.length >= lanes * (lanes + 1) ? Packing::along : Packing::none;
}

void form_teams(SoftmaxPlan& plan, Index steps, Index lanes) {
  constexpr Index in_cache_line = line_bytes / widest_access;
  const bool packed = plan.packing != Packing::none;
  const Index neighbours =
      std::min(power_of_two_from(plan.items_per_slab.value()), packed ? in_cache_line : Index{warp_threads});
  const Index most = block_threads / neighbours;

  // The smallest team that holds an item merges least. But threads should read side by side if each has a few steps.
  Index least = std::min(steps / 4, in_cache_line / neighbours);
  if (plan.packing == Packing::along && is_ragged(plan, lanes)) least = std::max(least, lanes);
  const Index to_hold = divide_up(steps, SoftmaxPlan::slots(plan.packing, plan.backward));
  const Index to_fill = std::min(steps, blocks_in_wave / 2 * block_threads / plan.item_count);
  const Index team = std::min(power_of_two_from(std::max({least, to_hold, to_fill})), most);

  plan.neighbour_shift = std::countr_zero(static_cast<std::uint64_t>(neighbours));
  plan.team_shift = std::countr_zero(static_cast<std::uint64_t>(team));
}

void cut_into_parts(SoftmaxPlan& plan, Index steps, bool has_clusters) {
  const Index iterations = divide_up(steps, Index{1} << plan.team_shift);
  const Index to_hold = divide_up(iterations, SoftmaxPlan::slots(plan.packing, plan.backward));
  const Index to_fill = blocks_in_wave / divide_up(plan.item_count, plan.items_per_block());
  const Index in_cluster = std::min<Index>(to_hold, has_clusters ? SoftmaxPlan::most_in_cluster : 1);

  // A second launch must win a good deal of parallelism to pay. In it, every team merges all the parts.
  const Index most_parts = std::max<Index>(blocks_in_wave / 4, Index{2} << plan.team_shift);
  const Index spread = std::min({to_hold, to_fill, most_parts});
  const bool twice = spread > 3 * in_cluster;
  const Index each = divide_up(iterations, twice ? spread : in_cluster);
  plan.phase = twice ? SoftmaxPlan::Phase::sum : SoftmaxPlan::Phase::whole;
  plan.steps_per_member = static_cast<int>(each);
  plan.parts = Divisor{divide_up(iterations, each)};
}

}  // namespace

SoftmaxPlan plan_softmax(bool log, const View& from, const View* dy, const View& to, bool has_clusters) {
  SoftmaxPlan plan{.type = to.type,
                   .backward = dy != nullptr,
                   .log = log,
                   .inputs = {from.data, dy != nullptr ? dy->data : from.data},
                   .to = to.data,
                   .length = static_cast<int>(to.extent(1)),
                   .stride = static_cast<int>(to.extent(2))};
  const Index lanes = widest_access / width_of(to);
  plan.packing = packing_for(plan, lanes);
  plan.items_per_slab = Divisor{plan.packing == Packing::across ? plan.stride / lanes : plan.stride};
  plan.item_count = static_cast<int>(to.extent(0) * plan.items_per_slab.value());

  const Index steps = plan.packing == Packing::along ? plan.length / lanes : plan.length;
  form_teams(plan, steps, lanes);
  cut_into_parts(plan, steps, has_clusters);
  return plan;
}

}  // namespace tidemark::ops
