#include "backends/cuda/copier/planner.hpp"

#include <algorithm>
#include <cstdlib>

#include "backends/cuda/copier/tiling.hpp"
#include "backends/cuda/kernels/loop_nest_of.hpp"

namespace tidemark::ops {
namespace {

/// Without tiles, an axis shorter than this is best taken whole by neighbouring threads.
constexpr Index short_axis = 8;

/// Calls `plan` with the views, their loops and the most lanes, up to `lanes`, in whose packs both lie.
/// A fill has no `from`.
template <class Plan>
CopyPlan in_packs(const View& from, const View& to, Loops<2> loops, Index lanes, Plan plan) {
  const auto fits = [&] {
    return suits_packs(loops, lanes) && lies_in_packs(to, loops.strides[0], lanes) &&
           (from.data == nullptr || lies_in_packs(from, loops.strides[1], lanes));
  };
  while (lanes > 1 && !fits()) lanes /= 2;

  const Index left = loops.run() % lanes;
  const Index bulk = loops.extents.back() -= left;
  CopyPlan made{plan(from, to, loops, lanes)};
  if (left != 0) {
    loops.extents.back() = left;
    made.tail = plan(from.data == nullptr ? from : from.with_layout({}, bulk), to.with_layout({}, bulk), loops, 1);
  }
  return made;
}

Move move_of(const View& from, const View& to, const Loops<2>& loops, Index lanes) {
  Move move{to.data, from.data, width_of(to) * lanes, nest_of(loops, lanes)};
  for (unsigned loop = 0; loop < move.nest.depth; ++loop) {
    for (Index& stride : move.nest.loops[loop].strides) stride /= lanes;
  }
  return move;
}

Conversion conversion_of(const View& from, const View& to, const Loops<2>& loops, Index lanes) {
  const int used = lanes == Conversion::wide_lanes ? Conversion::wide_lanes : 1;
  return {to.data, from.data, to.type, from.type, used, nest_of(loops, used)};
}

/// The loop along which `from` moves least, leaving aside those that repeat an element.
std::size_t fastest_read(const Loops<2>& loops) {
  const Dims& strides = loops.strides[1];
  std::size_t fastest = strides.size() - 1;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] != 0 && std::abs(strides[axis]) < std::abs(strides[fastest])) fastest = axis;
  }
  return fastest;
}

void make_innermost(Loops<2>& loops, std::size_t axis) {
  for (Dims* const dims : {&loops.extents, &loops.strides.front(), &loops.strides.back()}) {
    std::rotate(dims->begin() + axis, dims->begin() + axis + 1, dims->end());
  }
}

}  // namespace

CopyPlan plan_copy(View from, View to) {
  face_forwards(to, from);
  Loops<2> loops = loops_in_memory_order(to.layout, from.layout);
  const std::size_t last = loops.extents.size() - 1;

  if (const std::size_t row = fastest_read(loops); row != last) {
    make_innermost(loops, row);
    make_innermost(loops, last - 1);
    if (from.type == to.type) {
      if (const std::optional tiled = plan_transposition(from, to, loops)) return {*tiled};
    }
    // With the short axis innermost, a block still uses all of each cache line that it touches.
    if (loops.extents[last - 1] < std::min(short_axis, loops.run())) make_innermost(loops, last - 1);
  }

  if (from.type == to.type) return in_packs(from, to, loops, widest_access / width_of(to), move_of);
  const bool narrow = from.type == ElementType::f32 || from.type == ElementType::f16 || from.type == ElementType::bf16;
  const bool packs = narrow && width_of(to) * Conversion::wide_lanes <= widest_access;
  return in_packs(from, to, loops, packs ? Conversion::wide_lanes : 1, conversion_of);
}

CopyPlan plan_fill(View to, Copier::Bits value) {
  face_forwards(to);
  const auto fill_of = [&](const View& none, const View& part, const Loops<2>& loops, Index lanes) {
    Move move = move_of(none, part, loops, lanes);
    for (std::size_t i = 0; i < move.pattern.size(); ++i) move.pattern[i] = value[i % element_size(to.type)];
    return move;
  };
  return in_packs({}, to, loops_in_memory_order(to.layout, to.layout), widest_access / width_of(to), fill_of);
}

}  // namespace tidemark::ops
