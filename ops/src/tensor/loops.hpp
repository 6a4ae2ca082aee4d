#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "tidemark/ops/layout.hpp"

namespace tidemark::ops {

/// The fewest nested loops that visit the same index of `count` layouts together. The last is the innermost, and there
/// is at least one.
template <std::size_t count>
struct Loops {
  using Offsets = std::array<Index, count>;

  Dims extents;
  std::array<Dims, count> strides;

  Index run() const { return extents.back(); }
  Index step(std::size_t layout) const { return strides[layout].back(); }

  /// Calls `visit` with the offsets at which each run of the innermost loop starts.
  template <class Visit>
  void for_each_run(Visit visit) const {
    if (std::ranges::count(extents, 0) != 0) return;
    std::array<Index, max_rank> index{};
    Offsets offsets{};
    for (std::size_t axis = 1; axis != 0;) {
      visit(offsets);
      for (axis = extents.size() - 1; axis != 0; --axis) {
        const Index moved = ++index[axis - 1] < extents[axis - 1] ? 1 : 1 - extents[axis - 1];
        for (std::size_t i = 0; i < count; ++i) offsets[i] += moved * strides[i][axis - 1];
        if (index[axis - 1] < extents[axis - 1]) break;
        index[axis - 1] = 0;
      }
    }
  }
};

/// The axes in the order of memory, the largest stride first.
inline Dims memory_order(const Layout& layout) {
  const auto reach = [&](Index axis) { return std::abs(layout.strides[static_cast<std::size_t>(axis)]); };
  // By insertion. GCC warns of array bounds in the part of std::sort that only longer ranges reach.
  Dims axes;
  for (Index axis = 0; std::cmp_less(axis, layout.rank()); ++axis) {
    std::size_t place = axes.size();
    axes.push_back(axis);
    for (; place > 0 && reach(axes[place - 1]) < reach(axis); --place) std::swap(axes[place - 1], axes[place]);
  }
  return axes;
}

/// Loops that visit the elements in the order of `axes`. The layouts have equal extents.
template <class... Rest>
Loops<1 + sizeof...(Rest)> loops_along(const Dims& axes, const Layout& first, const Rest&... rest) {
  constexpr std::size_t count = 1 + sizeof...(Rest);
  const std::array<const Layout*, count> layouts{&first, &rest...};
  Loops<count> loops;
  for (const Index signed_axis : axes) {
    const auto axis = static_cast<std::size_t>(signed_axis);
    const Index extent = first.extents[axis];
    if (extent == 1) continue;
    bool merges = !loops.extents.empty();
    for (std::size_t i = 0; merges && i < count; ++i) merges = loops.step(i) == layouts[i]->strides[axis] * extent;
    if (merges) {
      loops.extents.back() *= extent;
      for (std::size_t i = 0; i < count; ++i) loops.strides[i].back() = layouts[i]->strides[axis];
    } else {
      loops.extents.push_back(extent);
      for (std::size_t i = 0; i < count; ++i) loops.strides[i].push_back(layouts[i]->strides[axis]);
    }
  }
  if (loops.extents.empty()) {
    loops.extents.push_back(1);
    for (Dims& strides : loops.strides) strides.push_back(1);
  }
  return loops;
}

/// Loops that go through the first layout in the order of its memory.
template <class... Rest>
auto loops_in_memory_order(const Layout& first, const Rest&... rest) {
  return loops_along(memory_order(first), first, rest...);
}

/// Loops that keep the C order of the indices.
template <class... Rest>
auto loops_in_c_order(const Layout& first, const Rest&... rest) {
  Dims axes;
  for (std::size_t axis = 0; axis < first.rank(); ++axis) axes.push_back(static_cast<Index>(axis));
  return loops_along(axes, first, rest...);
}

}  // namespace tidemark::ops
