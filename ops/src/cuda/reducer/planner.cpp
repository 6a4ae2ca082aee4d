#include "cuda/reducer/planner.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cuda/kernels/nest_of.hpp"

namespace tidemark::ops {
namespace {

using Direction = Folding::Direction;

/// The least that memory delivers at once.
constexpr Index sector_bytes = 32;
constexpr Index line_bytes = 128;
/// A few times what the largest GPU runs at once. With more, there are more parts to write and to merge.
constexpr Index wanted_blocks = 2048;
/// With fewer steps than this, a thread spends more on finding its TADs and on merging than on loading.
constexpr Index fewest_turns = 8;
/// Bounds the rounding error of a thread's running sum, and keeps a position within a part to 32 bits.
constexpr Index most_turns = 256;

/// The greatest power of two that is at most `count`, but from 1 up to `most`.
Index team_of(Index count, Index most) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(count, 1, most))));
}

int shift_of(Index team) { return std::countr_zero(static_cast<std::uint64_t>(team)); }

Direction direction_for(const TadRuns& tads, const Loops<1>& tad) {
  if (tads.run_length == 1) return Direction::along;
  const bool fills_sectors = tad.run() * width_of(tads.first) >= sector_bytes;
  return fills_sectors && std::abs(tad.step(0)) < std::abs(tads.run_stride) ? Direction::along : Direction::across;
}

bool can_pack(const TadRuns& tads, const Loops<1>& tad, Direction direction, Index lanes) {
  if (!Folding::has_packs(width_of(tads.first))) return false;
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

Index team_for(const Folding& plan, Index width) {
  const Index steps = plan.steps.size;
  // Neighbouring threads read a cache line together: those of a team, or those of as many teams as there are abreast.
  Index least = team_of(steps / fewest_turns, line_bytes / (plan.packed ? widest_access : width));
  Index most = block_threads;
  if (plan.direction == Folding::Direction::across) {
    const Index abreast = team_of(2 * plan.items_per_run.value() - 1, warp_threads);
    least = team_of(steps / fewest_turns, warp_threads / abreast);
    most /= abreast;
  } else if (steps >= 4) {
    least = std::max<Index>(least, 2);
  }
  // Beyond that, a team is only as large as it takes to fill the GPU, as merging keeps its threads from loading.
  const Index wanted = std::max(wanted_blocks * block_threads / plan.item_count, divide_up(2 * steps, most_turns));
  return std::max(least, team_of(std::min(wanted, steps / fewest_turns), most));
}

Folding::Stepper stepper_for(const Nest<1>& steps, Index team) {
  const Index extent = steps.loops[0].extent.value();
  const Index inner = steps.loops[0].strides[0];
  const Index outer = steps.loops[1].strides[0];
  return {.extent = static_cast<int>(std::min(extent, Index{1} << 30)),
          .advance = static_cast<int>(team % extent),
          .offset = team / extent * outer + team % extent * inner,
          .carry = outer - extent * inner};
}

void cut_into_parts(Folding& plan, Index team) {
  const Index turns = divide_up(plan.steps.size, team);
  const Index blocks = plan.blocks_per_part.value();
  // A second kernel is not worth it for a GPU that is nearly full, or for work that is soon done.
  const Index to_fill = blocks * 2 > wanted_blocks || turns <= 2 * fewest_turns ? 1 : divide_up(wanted_blocks, blocks);
  const Index each = std::min(divide_up(turns, to_fill * fewest_turns) * fewest_turns, most_turns);
  plan.steps_per_part = static_cast<int>(each * team);
  plan.parts = divide_up(turns, each);
  plan.merging_shift = shift_of(team_of(plan.parts / 4, plan.result_count >= 2 * wanted_blocks ? 8 : block_threads));
}

}  // namespace

Folding plan_folding(Fold fold, const TadRuns& tads) {
  // A position counts in C order, and only ties need the elements to be met in that order.
  Loops<1> tad = fold.kind == Fold::Kind::position ? loops_in_c_order(tads.first.layout)
                                                   : loops_in_memory_order(tads.first.layout);
  if (tads.first.layout.size() == 1) tad.strides[0].back() = 0;  // it reaches nothing, so should not prevent packs
  const Index width = width_of(tads.first);
  const Index pack_lanes = widest_access / width;
  const Index runs = tads.start_count * tads.repeats.size();
  const Direction direction = direction_for(tads, tad);
  const bool along = direction == Direction::along;
  const bool packed = can_pack(tads, tad, direction, pack_lanes);
  const Index step_lanes = along && packed ? pack_lanes : 1;
  const Index item_lanes = along ? 1 : (packed ? pack_lanes : Folding::spread_lanes(width));
  tad.extents.back() -= tad.run() % step_lanes;

  Folding plan{.fold = fold,
               .type = tads.first.type,
               .direction = direction,
               .packed = packed,
               .elements = tads.first.data,
               .result_count = runs * tads.run_length,
               .run_length = tads.run_length,
               .run_stride = tads.run_stride,
               .starts = tads.starts,
               .start_count = Divisor{tads.start_count},
               .repeats = nest_of(loops_in_c_order(tads.repeats)),
               .tad_length = tads.first.layout.size(),
               .steps = nest_of(tad, step_lanes),
               .items_per_run = Divisor{divide_up(tads.run_length, item_lanes)}};
  plan.item_count = runs * plan.items_per_run.value();
  const Index team = team_for(plan, width);
  plan.stepper = stepper_for(plan.steps, team);
  plan.team_shift = shift_of(team);
  plan.blocks_per_part = Divisor{divide_up(plan.item_count, block_threads / team)};
  cut_into_parts(plan, team);
  return plan;
}

}  // namespace tidemark::ops
