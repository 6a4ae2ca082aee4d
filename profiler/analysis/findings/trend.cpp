#include "analysis/findings/trend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>

#include "tidemark/saturating.hpp"

namespace tidemark::recording {
namespace {

using Stair = Staircase::Stair;
using Stairs = std::span<const Stair>;

/// A stair is evidence once it has lasted this many times as long as anything that the path has given up.
constexpr std::uint64_t lifetimes_of_proof = 2;
/// Fewer blocks than this can pile up in a healthy queue by chance.
constexpr std::uint64_t min_backlog = 15;

std::uint64_t proof_of(const Staircase& staircase) { return lifetimes_of_proof * staircase.longest_life; }

std::uint64_t length_of(Stairs stairs) { return stairs.back().allocation - stairs.front().allocation; }

std::uint64_t rise_of(Stairs stairs) { return stairs.back().bytes - stairs.front().bytes; }

std::uint64_t count_of(Stairs stairs) { return stairs.back().rank - stairs.front().rank + 1; }

std::uint64_t bytes_gone(const Stair& stair) { return sub_sat(stair.bytes, stair.kept_bytes); }

std::uint64_t blocks_gone(const Stair& stair) { return sub_sat(stair.blocks, stair.kept_blocks); }

/// From the last stair at or before `allocation` on.
Stairs from_allocation(Stairs stairs, std::uint64_t allocation) {
  return {std::prev(std::ranges::upper_bound(stairs, allocation, {}, &Stair::allocation)), stairs.end()};
}

/// Whether each third of its length has at least an eighth of its rise. A cache that fills ever more slowly has not.
bool is_steady(Stairs stairs) {
  std::uint64_t level = stairs.front().bytes;
  for (std::uint64_t third = 1; third <= 3; ++third) {
    const std::uint64_t next =
        from_allocation(stairs, stairs.front().allocation + (length_of(stairs) * third / 3)).front().bytes;
    if (next - level < rise_of(stairs) / 8) return false;
    level = next;
  }
  return true;
}

/// The longest steady run of stairs that ends at the top.
std::optional<Stairs> steady_top(Stairs stairs, std::uint64_t min_length) {
  for (; stairs.size() >= min_stairs && length_of(stairs) > min_length; stairs = stairs.subspan(1)) {
    if (is_steady(stairs)) return stairs;
  }
  return std::nullopt;
}

std::uint64_t scaled(std::uint64_t value, std::uint64_t by, std::uint64_t over) {
  const double result = static_cast<double>(value) * static_cast<double>(by) / static_cast<double>(over);
  return static_cast<std::uint64_t>(std::min(std::round(result), static_cast<double>(max_heap_bytes)));
}

/// Whether its blocks stop adding up, once the first repetitions have made them.
bool only_replaces(Stairs stairs) {
  const Stairs later = from_allocation(stairs, stairs.front().allocation + (length_of(stairs) / 3));
  const std::uint64_t more_blocks = sub_sat(later.back().blocks, later.front().blocks);
  return more_blocks <= 2 && 2 * more_blocks < count_of(later) - 1;
}

/// Whether the first repetition has set up much that later ones do not, such as a model or a library's workspace.
bool starts_with_a_jump(Stairs stairs) {
  const Stairs rest = stairs.subspan(1);
  return stairs.size() > min_stairs &&
         rise_of(stairs.first(2)) / (count_of(stairs.first(2)) - 1) / 3 > rise_of(rest) / (count_of(rest) - 1);
}

/// The top quarter is left out, as the last repetition's temporaries may be among its stairs.
bool has_one_size(Stairs stairs) {
  const Stairs lower = stairs.first(stairs.size() - (stairs.size() / 4));
  const std::uint64_t size = rise_of(lower) / std::max<std::uint64_t>(lower.back().blocks - lower.front().blocks, 1);
  return std::ranges::all_of(lower, [&](const Stair& stair) {
    return stair.bytes - lower.front().bytes == size * (stair.blocks - lower.front().blocks);
  });
}

/// Whether it has freed nearly all the blocks that made the growth, and has long had no more than it had then. That is
/// a queue that has filled, or a pool whose workers have all started.
bool has_filled(const Staircase& staircase, Stairs steady) {
  const Stair& top = steady.back();
  if (only_replaces(steady) || top.kept_blocks >= min_stairs || 2 * top.kept_blocks > top.blocks) return false;
  const std::uint64_t rising = sub_sat(staircase.most_blocks_since, steady.front().allocation);
  const std::uint64_t level = staircase.allocations - staircase.most_blocks_since;
  // A backlog that still grows pauses too, so the level must last longer than a fifth of the rise and three stairs.
  return level > rising / 5 && level > 3 * length_of(steady) / (count_of(steady) - 1);
}

/// Whether it frees its oldest blocks, but more slowly than it adds new ones, as a queue does whose reader falls
/// behind. Its lives grow with the run, so no stair outlasts them. The proof is a straight rise over all its
/// allocations.
///
/// A ring buffer that fills late rises as straight, but frees nothing before it is full. A level that wavers, and ends
/// on an upswing, leaves straight stairs too, but it has fallen far.
bool is_a_backlog(const Staircase& staircase) {
  const auto at_sixth = [&](std::uint64_t sixth) {
    return from_allocation(staircase.stairs, staircase.allocations * sixth / 6).front();
  };
  const std::uint64_t pile = sub_sat(at_sixth(6).blocks, at_sixth(0).blocks);
  // If an early stair has lost more blocks than a later one, the oldest were going between the two.
  const bool frees_oldest = at_sixth(1).kept_blocks == 0 || blocks_gone(at_sixth(1)) > blocks_gone(at_sixth(3));
  if (pile < min_backlog || !frees_oldest || staircase.deepest_fall > pile / 6) return false;
  return std::ranges::all_of(std::array{0U, 2U, 4U}, [&](std::uint64_t sixth) {
    return 4 * sub_sat(at_sixth(sixth + 2).blocks, at_sixth(sixth).blocks) >= pile;
  });
}

/// With `follows_a_jump`, one stair's worth under the first is part of the growth.
Trend measure(const Staircase& staircase, Stairs steady, bool is_mixed, bool follows_a_jump) {
  const Stair& top = steady.back();
  const std::uint64_t gaps = count_of(steady) - 1;
  const std::uint64_t per_stair = std::max<std::uint64_t>(rise_of(steady) / gaps, 1);
  // On a path of its own, the few blocks under the first stair are the start of the same growth.
  const bool starts_low = !is_mixed && steady.front().bytes <= 3 * per_stair;
  const std::uint64_t base =
      starts_low ? 0 : steady.front().bytes - (follows_a_jump ? std::min(per_stair, steady.front().bytes) : 0);

  // The growth is taken to have gone on over the stairs that are too young to tell, and the last allocation.
  const std::uint64_t young = proof_of(staircase) + (length_of(steady) / gaps);
  const std::uint64_t unseen = std::min(staircase.allocations - top.allocation, young);
  std::uint64_t level = std::min(top.bytes + scaled(rise_of(steady), unseen, length_of(steady)),
                                 staircase.stairs.back().bytes + per_stair);
  // What is still there at exit is known, and needs no estimate.
  if (staircase.bytes_at_exit >= top.bytes && (!is_mixed || staircase.bytes_at_exit < level))
    level = staircase.bytes_at_exit;

  const std::uint64_t bytes = level - base;
  const std::uint64_t more_blocks = sub_sat(top.blocks, steady.front().blocks);
  const bool replaces = only_replaces(steady);
  const std::uint64_t steps = top.steps - steady.front().steps;
  const std::uint64_t blocks = replaces ? top.blocks : scaled(more_blocks, bytes, rise_of(steady));
  return {.bytes = bytes,
          .blocks = blocks,
          .rises =
              std::max<std::uint64_t>(scaled(replaces ? gaps : std::min(gaps, more_blocks), bytes, rise_of(steady)), 1),
          .steps = steps + 1 >= min_stairs ? scaled(steps, bytes, rise_of(steady)) : 0,
          .when = {steady.front().time, staircase.stairs.back().time},
          .proven_until = top.time,
          .replaces = replaces,
          .has_one_size = has_one_size(steady),
          .has_filled = has_filled(staircase, steady)};
}

Stairs proven_stairs(const Staircase& staircase) {
  const Stairs all{staircase.stairs};
  return {all.begin(), std::ranges::find_if(all, [&](const Stair& stair) {
            return staircase.allocations - stair.allocation <= proof_of(staircase);
          })};
}

std::optional<Trend> steady_trend(const Staircase& staircase, bool is_mixed) {
  const Stairs old = proven_stairs(staircase);
  const std::optional<Stairs> steady = steady_top(old, proof_of(staircase));
  // The end of a curve that flattens out looks straight, so on one path the steady part must be most of the rise.
  if (!steady || (!is_mixed && rise_of(*steady) < rise_of(old) / 2)) return std::nullopt;
  // A mixed path's first stair has the model's loading on top of it.
  const bool starts_with_loading = is_mixed && steady->data() == old.data() && steady->size() > min_stairs;
  const bool jumps = starts_with_loading || (!only_replaces(*steady) && starts_with_a_jump(*steady));
  return measure(staircase, steady->subspan(jumps ? 1 : 0), is_mixed, jumps);
}

/// The staircase of only the blocks that the path keeps. `known` is its last stair that is old enough to tell, and
/// later ones are taken to have as much in flight.
Staircase without_blocks_in_flight(Staircase staircase, const Stair& known) {
  for (Stair& stair : staircase.stairs) {
    const Stair like = stair.allocation < known.allocation ? stair : known;
    stair.bytes = sub_sat(stair.bytes, bytes_gone(like));
    stair.blocks = sub_sat(stair.blocks, blocks_gone(like));
  }
  drop_level_stairs(staircase.stairs);
  // If the program let its requests finish, what it has at exit is about the top stair and the last block.
  const Stair& top = staircase.stairs.back();
  const std::uint64_t per_stair = top.bytes / std::max<std::uint64_t>(top.rank - 1, 1);
  if (sub_sat(staircase.bytes_at_exit, top.bytes) > per_stair + (bytes_gone(known) / 2))
    staircase.bytes_at_exit = sub_sat(staircase.bytes_at_exit, bytes_gone(known));
  return staircase;
}

/// For a path that has requests under way beside what it keeps. Nothing if it has none, or if they pile up too.
std::optional<Trend> trend_of_kept_blocks(const Staircase& staircase) {
  const Stairs old = proven_stairs(staircase);
  if (old.empty() || bytes_gone(old.back()) == 0) return std::nullopt;
  const Stair& halfway = from_allocation(old, old.back().allocation / 2).front();
  if (blocks_gone(old.back()) > (blocks_gone(halfway) * 3 / 2) + min_stairs) return std::nullopt;

  std::optional<Trend> trend = steady_trend(without_blocks_in_flight(staircase, old.back()), false);
  if (!trend || trend->replaces) return std::nullopt;
  // Blocks in flight hide some stairs, so one may stand for several rises and steps.
  const std::uint64_t rises = std::max<std::uint64_t>(trend->blocks, 1);
  const std::uint64_t most_steps = std::max(trend->steps, staircase.stairs.back().steps);
  trend->steps = std::min(scaled(trend->steps, rises, trend->rises), most_steps);
  trend->rises = rises;
  return trend;
}

}  // namespace

std::optional<Trend> find_trend(const Staircase& staircase, bool is_mixed) {
  const std::optional<Trend> trend = steady_trend(staircase, is_mixed);
  // A tensor that larger ones replace keeps no block, and unrelated allocations have no common life.
  if (is_mixed || (trend && trend->replaces)) return trend;
  // Where some blocks come and go, those that stay give the better measure.
  if (const std::optional<Trend> of_kept = trend_of_kept_blocks(staircase)) return of_kept;
  if (!trend && is_a_backlog(staircase)) return measure(staircase, staircase.stairs, false, false);
  return trend;
}

}  // namespace tidemark::recording
