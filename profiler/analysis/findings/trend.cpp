#include "analysis/findings/trend.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <span>
#include <utility>

#include "tidemark/saturating.hpp"

namespace tidemark::recording {
namespace {

using Stair = Staircase::Stair;
using Stairs = std::span<const Stair>;

/// A stair is evidence once it has lasted this many times as long as anything that the path has given up.
constexpr std::uint64_t lifetimes_of_proof = 2;

std::uint64_t length_of(Stairs stairs) { return stairs.back().allocation - stairs.front().allocation; }

std::uint64_t rise_of(Stairs stairs) { return stairs.back().bytes - stairs.front().bytes; }

std::uint64_t count_of(Stairs stairs) { return stairs.back().rank - stairs.front().rank + 1; }

/// From the last stair at or before `allocation` on.
Stairs from_allocation(Stairs stairs, std::uint64_t allocation) {
  return {std::prev(std::ranges::upper_bound(stairs, allocation, {}, &Stair::allocation)), stairs.end()};
}

/// The least that it rises in a third of its length. That is little for a cache that fills ever more slowly.
std::uint64_t least_rise_of_a_third(Stairs stairs) {
  std::uint64_t least = rise_of(stairs);
  std::uint64_t level = stairs.front().bytes;
  for (std::uint64_t third = 1; third <= 3; ++third) {
    const std::uint64_t next =
        from_allocation(stairs, stairs.front().allocation + (length_of(stairs) * third / 3)).front().bytes;
    least = std::min(least, next - std::exchange(level, next));
  }
  return least;
}

bool is_steady(Stairs stairs) { return least_rise_of_a_third(stairs) >= rise_of(stairs) / 8; }

bool is_straight(Stairs stairs) { return least_rise_of_a_third(stairs) >= rise_of(stairs) / 4; }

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

std::uint64_t longest_gap(Stairs stairs) {
  std::uint64_t longest = 0;
  for (; stairs.size() > 1; stairs = stairs.subspan(1)) longest = std::max(longest, length_of(stairs.first(2)));
  return longest;
}

/// Whether the path has gone on from the last steady stair, or a later one, and has made far fewer than were due. It
/// may have made some, as a level that wavers leaves young stairs. A pause between bursts of growth does not count.
bool has_levelled_off(const Staircase& staircase, Stairs steady) {
  const std::uint64_t pause = 2 * longest_gap(steady);
  return std::ranges::any_of(from_allocation(staircase.stairs, steady.back().allocation), [&](const Stair& stair) {
    const std::uint64_t since = staircase.allocations - stair.allocation;
    const std::uint64_t made = staircase.stairs.back().rank - stair.rank;
    return since > pause && scaled(count_of(steady) - 1, since, length_of(steady)) > min_stairs + (3 * made);
  });
}

/// Whether it frees its old blocks, but more slowly than it adds new ones, as a queue does whose reader falls behind.
/// Its lives grow with the run, so no stair outlasts them. The proof is that freeing has never held the level down.
bool is_a_backlog(const Staircase& staircase) {
  const Stairs all{staircase.stairs};
  if (count_of(all) < 3 * min_stairs || staircase.recycles_from > staircase.allocations / 3) return false;
  return is_straight(all) && !only_replaces(all) && !has_levelled_off(staircase, all.first(all.size() * 2 / 3));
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
  const std::uint64_t young = (lifetimes_of_proof * staircase.longest_life) + (length_of(steady) / gaps);
  const std::uint64_t unseen = std::min(staircase.allocations - top.allocation, young);
  std::uint64_t level = std::min(top.bytes + scaled(rise_of(steady), unseen, length_of(steady)),
                                 staircase.stairs.back().bytes + per_stair);
  // What is still there at exit is known exactly.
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
          .has_levelled_off = has_levelled_off(staircase, steady)};
}

}  // namespace

std::optional<Trend> find_trend(const Staircase& staircase, bool is_mixed) {
  const std::uint64_t proof = lifetimes_of_proof * staircase.longest_life;
  const Stairs all{staircase.stairs};
  const Stairs old{all.begin(), std::ranges::find_if(all, [&](const Stair& stair) {
                     return staircase.allocations - stair.allocation <= proof;
                   })};
  const std::optional<Stairs> steady = steady_top(old, proof);
  // The end of a curve that flattens out looks straight, so on one path the steady part must be most of the rise.
  if (!steady || (!is_mixed && rise_of(*steady) < rise_of(old) / 2)) {
    if (is_mixed || !is_a_backlog(staircase)) return std::nullopt;
    return measure(staircase, all, is_mixed, false);
  }
  // A mixed path's first stair has the model's loading on top of it.
  const bool starts_with_loading = is_mixed && steady->data() == all.data() && steady->size() > min_stairs;
  const bool jumps = starts_with_loading || (!only_replaces(*steady) && starts_with_a_jump(*steady));
  return measure(staircase, steady->subspan(jumps ? 1 : 0), is_mixed, jumps);
}

}  // namespace tidemark::recording
