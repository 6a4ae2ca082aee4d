#include "backends/cuda/reducer/planner.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "backends/cuda/kernels/loop_nest_of.hpp"

namespace tidemark::ops {
namespace {

using Direction = ReductionPlan::Direction;

/// With fewer steps than this, a thread spends more on finding its TADs and on merging than on loading.
constexpr Index min_iterations = 8;

struct GridTarget {
  Index blocks;        ///< to be reached by cutting items into parts
  Index whole_blocks;  ///< and before that by larger teams, which cost less
  /// Of one thread. It bounds the rounding error of a running sum, and keeps a position within a part to 32 bits.
  Index max_iterations;
  /// The fewest teams that should read side by side, across TADs.
  Index side_by_side;
};

/// A few times as many blocks as the largest GPU runs at once, so that a partly filled last wave costs little.
constexpr GridTarget several_waves{
    .blocks = 2048, .whole_blocks = 4096, .max_iterations = 256, .side_by_side = warp_threads};
/// What a Hopper runs at once. That leaves the fewest parts to merge, but only suits a shape that comes close to it.
constexpr GridTarget one_wave{
    .blocks = 512, .whole_blocks = 512, .max_iterations = 1024, .side_by_side = line_bytes / widest_access};

/// The greatest power of two that is at most `count`, but from 1 up to `most`.
Index team_of(Index count, Index most) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(count, 1, most))));
}

int shift_of(Index team) { return std::countr_zero(static_cast<std::uint64_t>(team)); }

Direction direction_for(const TadRuns& tads, const Loops<1>& tad) {
  if (tads.run_length == 1) return Direction::along;
  if (std::abs(tad.step(0)) >= std::abs(tads.run_stride)) return Direction::across;
  return tad.run() * width_of(tads.first) >= sector_bytes ? Direction::along : Direction::across;
}

bool can_pack(const TadRuns& tads, const Loops<1>& tad, Direction direction, Index lanes) {
  const bool along = direction == Direction::along;
  if (along && tad.extents.size() == 1) return tad.step(0) == 1 && tad.run() >= lanes;

  // Otherwise every pack must be whole and aligned.
  const auto aligned = [&](Index stride) { return stride % lanes == 0; };
  if (!aligned(tads.start_divisor) || !std::ranges::all_of(tads.repeats.strides, aligned)) return false;
  if (along) {
    return lies_in_packs(tads.first, tad.strides[0], lanes) && aligned(tad.run()) &&
           (tads.run_length == 1 || aligned(tads.run_stride));
  }
  return lies_in_packs(tads.first, {tads.run_stride}, lanes) && aligned(tads.run_length) &&
         std::ranges::all_of(tad.strides[0], aligned);
}

Index team_for(const ReductionPlan& plan, Index width, const GridTarget& target) {
  const Index steps = plan.steps.size;
  // Neighbouring threads read a cache line together: those of one team, or those of the teams that read side by side.
  Index least = team_of(steps / min_iterations, line_bytes / (plan.packed ? widest_access : width));
  Index most = block_threads;
  if (plan.direction == Direction::across) {
    const Index side_by_side = team_of(2 * plan.items_per_run.value() - 1, warp_threads);
    least = team_of(steps / min_iterations, warp_threads / side_by_side);
    most /= std::min(side_by_side, target.side_by_side);
  }
  // Beyond that, a team is only as large as it takes to fill the GPU, as merging keeps its threads from loading.
  const Index wanted =
      std::max(target.whole_blocks * block_threads / plan.item_count, divide_up(2 * steps, target.max_iterations));
  return std::max(least, team_of(std::min(wanted, steps / min_iterations), most));
}

ReductionPlan::Stepper stepper_for(const LoopNest<1>& steps, Index team) {
  const Index extent = steps.loops[0].extent.value();
  const Index inner = steps.loops[0].strides[0];
  const Index outer = steps.loops[1].strides[0];
  return {.plane = Divisor{extent * steps.loops[1].extent.value()},
          .extent = static_cast<int>(std::min(extent, Index{1} << 30)),
          .advance = static_cast<int>(team % extent),
          .offset = team / extent * outer + team % extent * inner,
          .carry = outer - extent * inner};
}

/// Many results fill the second kernel with small teams, whose neighbours read neighbouring partials.
int merging_shift_for(Index partials_each, Index results) {
  return shift_of(team_of(partials_each / 4, results >= 4096 ? 8 : block_threads));
}

/// Forms the teams, and cuts the items into parts.
ReductionPlan partitioned(ReductionPlan plan, Index width, const GridTarget& target) {
  const Index team = team_for(plan, width, target);
  plan.stepper = stepper_for(plan.steps, team);
  plan.team_shift = shift_of(team);
  const Index blocks = divide_up(plan.item_count, block_threads / team);
  plan.blocks_per_part = Divisor{blocks};

  // A second kernel is not worth it for work that is soon done.
  const Index iterations = divide_up(plan.steps.size, team);
  const Index to_fill = iterations <= 2 * min_iterations ? 1 : std::max<Index>(target.blocks / blocks, 1);
  const Index each = std::min(divide_up(iterations, to_fill * min_iterations) * min_iterations, target.max_iterations);
  plan.steps_per_part = static_cast<int>(each * team);
  plan.parts = divide_up(iterations, each);
  plan.merging_shift = merging_shift_for(plan.parts, plan.result_count);
  return plan;
}

/// Nothing unless the blocks come close to filling that wave.
std::optional<ReductionPlan> in_one_wave(const ReductionPlan& items, Index width) {
  const ReductionPlan plan = partitioned(items, width, one_wave);
  const Index blocks = plan.parts * plan.blocks_per_part.value();
  return blocks <= one_wave.blocks && blocks >= one_wave.blocks * 7 / 8 ? std::optional{plan} : std::nullopt;
}

/// The loops through a TAD.
Loops<1> loops_for(Fold fold, const Layout& layout) {
  // A position counts in C order, and only ties need the elements to be met in that order.
  Loops<1> tad = fold.kind == Fold::Kind::position ? loops_in_c_order(layout) : loops_in_memory_order(layout);
  if (layout.size() == 1) tad.strides[0].back() = 0;  // it reaches nothing, so should not prevent packs
  return tad;
}

Index run_count(const TadRuns& tads) { return tads.start_count * tads.repeats.size(); }

/// The part of a plan that says what to do and where the TADs are.
ReductionPlan located(Fold fold, const TadRuns& tads, Direction direction) {
  return {.fold = fold,
          .type = tads.first.type,
          .direction = direction,
          .elements = tads.first.data,
          .result_count = run_count(tads) * tads.run_length,
          .run_length = tads.run_length,
          .run_stride = tads.run_stride,
          .starts = tads.starts,
          .start_count = Divisor{tads.start_count},
          .repeats = nest_of(loops_in_c_order(tads.repeats)),
          .tad_length = tads.first.layout.size()};
}

/// The general plan, for any TADs. It still has to be `partitioned`.
ReductionPlan in_items(Fold fold, const TadRuns& tads) {
  Loops<1> tad = loops_for(fold, tads.first.layout);
  const Index width = width_of(tads.first);
  const Index pack_lanes = widest_access / width;
  const Direction direction = direction_for(tads, tad);
  const bool along = direction == Direction::along;
  const bool packed = can_pack(tads, tad, direction, pack_lanes);
  const Index step_lanes = along && packed ? pack_lanes : 1;
  const Index thread_lanes = along ? 1 : (packed ? pack_lanes : ReductionPlan::spread_lanes(width));
  tad.extents.back() -= tad.run() % step_lanes;

  ReductionPlan plan = located(fold, tads, direction);
  plan.packed = packed;
  plan.steps = nest_of(tad, step_lanes);
  plan.items_per_run = Divisor{divide_up(tads.run_length, thread_lanes)};
  plan.item_count = run_count(tads) * plan.items_per_run.value();
  plan.row_merging.columns = Divisor{tads.run_length};
  return plan;
}

/// For many short TADs that lie close together: rows, or the columns of small matrices.
std::optional<ReductionPlan> staged(Fold fold, TadRuns tads) {
  constexpr Index most_members = 64;
  const Loops<1> tad = loops_for(fold, tads.first.layout);
  if (tad.extents.size() != 1 || tad.step(0) <= 0 || tads.run_stride <= 0) return std::nullopt;

  const Index member_stride = tads.run_stride;
  Index span = (tad.run() - 1) * tad.step(0) + 1;
  Index members = 1;
  if (span > member_stride) {
    // The TADs of a run lie among each other. So each run is a group, and they make one run of groups.
    if (tads.run_length > most_members || tads.start_count != 1 || tads.repeats.rank() != 1) return std::nullopt;
    members = tads.run_length;
    span += (members - 1) * member_stride;
    tads.run_length = tads.repeats.extents[0];
    tads.run_stride = tads.repeats.strides[0];
    tads.repeats = {};
  }
  // Longer TADs would leave too few for the threads. Rows give way sooner, as teams read those well.
  if (tad.run() >= (members == 1 ? 128 : 256)) return std::nullopt;
  // Gaps are staged too, so they must be small.
  const Index width = width_of(tads.first);
  const Index bytes = tads.run_stride * width;
  const Index most_bytes = std::min(members * tad.run() * width + sector_bytes, ReductionPlan::stage_bytes / 4);
  if (span > tads.run_stride || bytes > most_bytes || tads.run_length * bytes < ReductionPlan::stage_bytes / 2) {
    return std::nullopt;
  }

  // An item may start anywhere in its first pack. If it has many results, they should fill whole cache lines.
  Index groups = (ReductionPlan::stage_bytes - widest_access) / bytes;
  if (groups >= Index{4} * warp_threads) groups -= groups % warp_threads;
  ReductionPlan plan = located(fold, tads, Direction::staged);
  plan.steps = nest_of(tad);
  plan.staging = {Divisor{members}, static_cast<int>(member_stride), static_cast<int>(span), static_cast<int>(groups)};
  plan.items_per_run = Divisor{divide_up(tads.run_length, groups)};
  plan.blocks_per_part = Divisor{run_count(tads) * plan.items_per_run.value()};
  plan.result_count *= members;
  plan.parts = 1;
  plan.steps_per_part = static_cast<int>(tad.run());
  return plan;
}

/// For the columns of dense matrices, if there is enough work to be worth a second kernel.
std::optional<ReductionPlan> joined(Fold fold, const TadRuns& tads) {
  constexpr Index fewest_elements = Index{1} << 20;
  const Loops<1> tad = loops_for(fold, tads.first.layout);
  const Index columns = tads.run_length;
  if (columns == 1 || tads.run_stride != 1 || tad.extents.size() != 1 || tad.step(0) != columns) return std::nullopt;
  if (run_count(tads) * columns * tad.run() < fewest_elements) return std::nullopt;

  // Each row joined adds partials. So it aims for a warp's loads only while many long rows remain, and otherwise makes
  // do with whole packs. That is enough, too, for rows that divide a warp's loads.
  constexpr Index warp_bytes = warp_threads * widest_access;
  constexpr Index many_rows = 512;
  const Index width = width_of(tads.first);
  const auto rows_to_fill = [&](Index bytes) { return bytes / std::gcd(columns * width, bytes); };
  const Index least = rows_to_fill(widest_access);
  Index rows = warp_bytes % (columns * width) == 0 ? least : rows_to_fill(warp_bytes);
  while (rows > least && tad.run() / rows < many_rows) rows /= 2;
  // The widest elements load well enough singly that fewer long rows would not pay.
  if (rows == 1 || tad.run() / rows < (width == 8 ? many_rows : 4 * min_iterations)) return std::nullopt;

  TadRuns wide = tads;
  wide.first.layout = {{tad.run() / rows}, {columns * rows}};
  wide.run_length *= rows;
  const ReductionPlan items = in_items(fold, wide);
  // Without packs it only puts idle lanes to use, which is worth the partials for the narrowest elements alone.
  if (!items.packed && width > 2) return std::nullopt;

  // Few columns give the second kernel few blocks, and with many rows joined those are slow unless parts are few too.
  const std::optional at_once = columns < warp_threads && rows != least ? in_one_wave(items, width) : std::nullopt;
  ReductionPlan plan = at_once ? *at_once : partitioned(items, width, several_waves);
  // Few rows of very many columns would need partials that rival the input.
  constexpr Index little_scratch = Index{8} << 20;
  const Index input_bytes = run_count(tads) * columns * tad.run() * width;
  if (plan.scratch_bytes() > std::max(little_scratch, input_bytes / 32)) return std::nullopt;

  plan.row_merging = {shift_of(rows), static_cast<int>(tad.run() % rows), Divisor{columns}};
  plan.merging_shift = merging_shift_for(plan.parts * rows, plan.result_count / rows);
  return plan;
}

}  // namespace

ReductionPlan plan_folding(Fold fold, const TadRuns& tads) {
  if (const std::optional plan = staged(fold, tads)) return *plan;
  if (const std::optional plan = joined(fold, tads)) return *plan;
  const ReductionPlan items = in_items(fold, tads);
  const Index width = width_of(tads.first);
  if (items.direction == Direction::across && items.packed) {
    if (const std::optional plan = in_one_wave(items, width)) return *plan;
  }
  return partitioned(items, width, several_waves);
}

}  // namespace tidemark::ops
