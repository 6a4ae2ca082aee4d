#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cuda/kernels/loop_nest.hpp"
#include "tensor/loops.hpp"
#include "tensor/view.hpp"

// From the front end's loops to a kernel's.
namespace tidemark::ops {

static_assert(LoopNest<1>{}.loops.size() == max_rank);

inline Index width_of(const View& view) { return static_cast<Index>(element_size(view.type)); }

template <std::size_t count>
LoopNest<count>::Offsets strides_at(const Loops<count>& loops, std::size_t axis) {
  typename LoopNest<count>::Offsets strides{};
  for (std::size_t i = 0; i < count; ++i) strides[i] = loops.strides[i][axis];
  return strides;
}

/// Each step of its innermost loop covers `lanes` elements, or what is left of them.
template <std::size_t count>
LoopNest<count> nest_of(Loops<count> loops, Index lanes = 1) {
  loops.extents.back() = divide_up(loops.run(), lanes);
  for (Dims& strides : loops.strides) strides.back() *= lanes;
  LoopNest<count> nest;
  for (std::size_t axis = loops.extents.size(); axis-- > 0;) nest.enclose(loops.extents[axis], strides_at(loops, axis));
  return nest;
}

/// Whether every run of a view, which has these strides in some loops, can be taken in aligned packs of `lanes`.
inline bool lies_in_packs(const View& view, const Dims& strides, Index lanes) {
  const auto pack_bytes = static_cast<std::uintptr_t>(lanes * width_of(view));
  return strides.back() == 1 && reinterpret_cast<std::uintptr_t>(view.data) % pack_bytes == 0 &&
         std::all_of(strides.begin(), strides.end() - 1, [&](Index stride) { return stride % lanes == 0; });
}

/// Whether runs divide into packs of `lanes`, or there is one so long that what is left is worth a launch of its own.
template <std::size_t count>
bool suits_packs(const Loops<count>& loops, Index lanes) {
  constexpr Index long_run = Index{1} << 20;
  return loops.run() % lanes == 0 || (loops.extents.size() == 1 && loops.run() >= long_run);
}

/// Turns round the axes along which the first view runs backwards, in all of them, and leaves out its repeats.
template <class... Rest>
void face_forwards(View& first, Rest&... rest) {
  for (std::size_t axis = 0; axis < first.layout.rank(); ++axis) {
    const Index stride = first.stride(axis);
    if (stride > 0) continue;
    for (View* const view : {&first, &rest...}) {
      if (stride == 0) view->layout.extents[axis] = 1;
      *view = view->with_layout(view->layout, view->stride(axis) * (view->extent(axis) - 1));
      view->layout.strides[axis] *= -1;
    }
  }
}

}  // namespace tidemark::ops
