#include "cuda/reducer/planner.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "cuda/kernels/nest_of.hpp"

namespace tidemark::ops {
namespace {

using Direction = Folding::Direction;

constexpr Index line_bytes = 128;
/// With fewer steps than this, a thread spends more on finding its TADs and on merging than on loading.
constexpr Index fewest_turns = 8;

struct Aim {
  Index blocks;        ///< to be reached by cutting items into parts
  Index whole_blocks;  ///< and before that by larger teams, which cost less
  /// Of one thread. It bounds the rounding error of a running sum, and keeps a position within a part to 32 bits.
  Index most_turns;
  /// The fewest teams that should read side by side, across TADs.
  Index abreast;
};

/// A few times what the largest GPU runs at once, so that it matters little how the last of them fall.
constexpr Aim several_waves{.blocks = 2048, .whole_blocks = 4096, .most_turns = 256, .abreast = warp_threads};
/// What a Hopper runs at once. That leaves few parts to merge or none, and no last wave, but only suits a shape that
/// comes close to it.
constexpr Aim one_wave{.blocks = 512, .whole_blocks = 512, .most_turns = 1024, .abreast = line_bytes / widest_access};

/// The greatest power of two that is at most `count`, but from 1 up to `most`.
Index team_of(Index count, Index most) {
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(std::clamp<Index>(count, 1, most))));
}

int shift_of(Index team) { return std::countr_zero(static_cast<std::uint64_t>(team)); }

Direction direction_for(const TadRuns& tads, const Loops<1>& tad) {
  if (tads.run_length == 1) return Direction::along;
  if (std::abs(tad.step(0)) >= std::abs(tads.run_stride)) return Direction::across;
  const Index run_bytes = tad.run() * width_of(tads.first);
  if (run_bytes <= sector_bytes && tad.extents.size() == 1 && tads.run_length >= Index{4} * block_threads)
    return Direction::singly;
  return run_bytes >= sector_bytes ? Direction::along : Direction::across;
}

bool can_pack(const TadRuns& tads, const Loops<1>& tad, Direction direction, Index lanes) {
  if (direction == Direction::singly) return false;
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

Index team_for(const Folding& plan, Index width, const Aim& aim) {
  if (plan.direction == Direction::singly) return block_threads;
  const Index steps = plan.steps.size;
  // Neighbouring threads read a cache line together: those of a team, or those of as many teams as there are abreast.
  Index least = team_of(steps / fewest_turns, line_bytes / (plan.packed ? widest_access : width));
  Index most = block_threads;
  if (plan.direction == Direction::across) {
    const Index abreast = team_of(2 * plan.items_per_run.value() - 1, warp_threads);
    least = team_of(steps / fewest_turns, warp_threads / abreast);
    most /= std::min(abreast, aim.abreast);
  }
  // Beyond that, a team is only as large as it takes to fill the GPU, as merging keeps its threads from loading.
  const Index wanted =
      std::max(aim.whole_blocks * block_threads / plan.item_count, divide_up(2 * steps, aim.most_turns));
  return std::max(least, team_of(std::min(wanted, steps / fewest_turns), most));
}

Folding::Stepper stepper_for(const Nest<1>& steps, Index team) {
  const Index extent = steps.loops[0].extent.value();
  const Index inner = steps.loops[0].strides[0];
  const Index outer = steps.loops[1].strides[0];
  return {.plane = Divisor{extent * steps.loops[1].extent.value()},
          .extent = static_cast<int>(std::min(extent, Index{1} << 30)),
          .advance = static_cast<int>(team % extent),
          .offset = team / extent * outer + team % extent * inner,
          .carry = outer - extent * inner};
}

/// Forms the teams, and cuts the items into parts.
Folding shared_out(Folding plan, Index width, const Aim& aim) {
  const Index team = team_for(plan, width, aim);
  plan.stepper = stepper_for(plan.steps, team);
  plan.team_shift = shift_of(team);
  const Index blocks = divide_up(plan.item_count, block_threads / team);
  plan.blocks_per_part = Divisor{blocks};

  // A second kernel is not worth it for work that is soon done.
  const Index turns = divide_up(plan.steps.size, team);
  const Index to_fill = turns <= 2 * fewest_turns ? 1 : std::max<Index>(aim.blocks / blocks, 1);
  const Index each = std::min(divide_up(turns, to_fill * fewest_turns) * fewest_turns, aim.most_turns);
  plan.steps_per_part = static_cast<int>(each * team);
  plan.parts = divide_up(turns, each);
  // Many results fill the second kernel with small teams, whose neighbours read neighbouring partials.
  plan.merging_shift = shift_of(team_of(plan.parts / 4, plan.result_count >= 4096 ? 8 : block_threads));
  return plan;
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
  const Index thread_lanes = along ? 1 : (packed ? pack_lanes : Folding::spread_lanes(width));
  const Index item_lanes = thread_lanes * (direction == Direction::singly ? block_threads : 1);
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

  if (direction == Direction::across && packed) {
    const Folding at_once = shared_out(plan, width, one_wave);
    const Index blocks = at_once.parts * at_once.blocks_per_part.value();
    if (blocks <= one_wave.blocks && blocks >= one_wave.blocks * 7 / 8) return at_once;
  }
  return shared_out(plan, width, several_waves);
}

}  // namespace tidemark::ops
