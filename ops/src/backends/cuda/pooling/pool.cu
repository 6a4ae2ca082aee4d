// The kernels for pooling and its gradient. plan.hpp says how the work is shared out.

#include <limits>
#include <utility>

#include "backends/cuda/kernels/numbers.cuh"
#include "backends/cuda/pooling/plan.hpp"
#include "backends/interface/arithmetic.hpp"

namespace tidemark::ops {
namespace {

using Axis = PoolingPlan::Axis;
using Point = std::array<int, 3>;
/// Which extents: those of x, or those of y.
using Grid = Divisor Axis::*;

/// Up to `end`, and not including it.
struct Box {
  Point begin;
  Point end;
};

__device__ int extent_of(const Divisor& extent) { return static_cast<int>(extent.value()); }

/// The pixels of x in the window at that place.
__device__ Box window_at(const PoolingPlan& plan, const Point& place) {
  Box box;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = plan.axes[i];
    const int start = place[i] * extent_of(axis.stride) - axis.padding;
    box.begin[i] = max(start, 0);
    box.end[i] = min(start + axis.window, extent_of(axis.pixels));
  }
  return box;
}

/// The places whose windows hold that pixel of x. There may be none.
__device__ Box places_around(const PoolingPlan& plan, const Point& pixel) {
  Box box;
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = plan.axes[i];
    const int padded = pixel[i] + axis.padding;
    box.begin[i] = padded < axis.window ? 0 : axis.stride.quotient(padded - axis.window) + 1;
    box.end[i] = min(axis.stride.quotient(padded) + 1, extent_of(axis.places));
  }
  return box;
}

/// The weight of each pixel in a window's average.
template <class Real>
__device__ Real weight_in(const PoolingPlan& plan, const Box& window) {
  int count = 1;
  for (int i = 0; i < 3; ++i) count *= plan.counts_padding ? plan.axes[i].window : window.end[i] - window.begin[i];
  return 1 / static_cast<Real>(count);
}

template <Grid grid>
__device__ int index_of(const PoolingPlan& plan, const Point& point) {
  return (point[0] * extent_of(plan.axes[1].*grid) + point[1]) * extent_of(plan.axes[2].*grid) + point[2];
}

/// Goes through a box in C order. It calls `load` with the indices of `batch` points before it calls `use` with each
/// result, index and point, so that the loads are in flight together.
template <Grid grid, int batch, class Load, class Use>
__device__ void sweep(const PoolingPlan& plan, const Box& box, Load load, Use use) {
#pragma unroll 1
  for (int d = box.begin[0]; d < box.end[0]; ++d) {
#pragma unroll 1
    for (int h = box.begin[1]; h < box.end[1]; ++h) {
      const int row = index_of<grid>(plan, {d, h, 0});
#pragma unroll 1
      for (int w = box.begin[2]; w < box.end[2]; w += batch) {
        decltype(load(0)) loaded[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i) loaded[i] = load(row + min(w + i, box.end[2] - 1));
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          if (w + i < box.end[2]) use(loaded[i], row + w + i, Point{d, h, w + i});
        }
      }
    }
  }
}

template <class T, bool packed>
constexpr int channels_per_thread = packed ? pack_lanes<T> : PoolingPlan::spread_lanes;

/// A thread's channels in x or y, or in anything else of that layout.
template <class T, bool packed>
struct Channels {
  static constexpr int lanes = channels_per_thread<T, packed>;
  using Sources = Pack<std::int32_t, lanes>;

  /// `values_of` takes the result, which is left as it is loaded so that nothing waits for it yet.
  __device__ auto load(const void* image, int pixel) const {
    if constexpr (packed) {
      return load_raw<lanes>(static_cast<const T*>(image) + offset_of(pixel));
    } else {
      return load_spread(static_cast<const T*>(image) + offset_of(pixel));
    }
  }

  __device__ static WorkedPack<T, lanes> values_of(const auto& loaded) {
    if constexpr (packed) {
      return widened<T, lanes>(loaded);
    } else {
      WorkedPack<T, lanes> values;
      for (int lane = 0; lane < lanes; ++lane) values[lane] = Worked<T>(loaded.lane[lane]);
      return values;
    }
  }

  __device__ void store(void* image, int pixel, const WorkedPack<T, lanes>& values) const {
    if constexpr (packed) {
      store_rounded<lanes>(static_cast<T*>(image) + offset_of(pixel), values);
    } else {
      store_spread(static_cast<T*>(image) + offset_of(pixel), values.data());
    }
  }

  __device__ Sources load_sources(const std::int32_t* image, int pixel) const {
    return packed ? *reinterpret_cast<const Sources*>(image + offset_of(pixel)) : load_spread(image + offset_of(pixel));
  }

  __device__ void store_sources(std::int32_t* image, int pixel, const Sources& sources) const {
    if constexpr (packed) {
      *reinterpret_cast<Sources*>(image + offset_of(pixel)) = sources;
    } else {
      store_spread(image + offset_of(pixel), sources.lane);
    }
  }

  __device__ int offset_of(int pixel) const { return first + pixel * pixel_stride; }

  /// Lanes beyond the last channel read that one again.
  template <class Element>
  __device__ Pack<Element, lanes> load_spread(const Element* address) const {
    Pack<Element, lanes> pack;
    for (int lane = 0; lane < lanes; ++lane) pack.lane[lane] = __ldg(address + min(lane, last_lane) * lane_stride);
    return pack;
  }

  template <class Element, class Value>
  __device__ void store_spread(Element* address, const Value* values) const {
    for (int lane = 0; lane < lanes; ++lane) {
      if (lane <= last_lane) address[lane * lane_stride] = Element(values[lane]);
    }
  }

  int first;
  int pixel_stride;
  int lane_stride;
  int last_lane;
};

/// What a thread writes: a point of the grid, in some channels.
template <class T, bool packed, Grid grid>
struct Target {
  static constexpr int lanes = channels_per_thread<T, packed>;

  __device__ explicit Target(const PoolingPlan& plan) {
    int left = static_cast<int>(blockIdx.x * block_threads + threadIdx.x);
    const auto take = [&](const Divisor& extent) {
      const int rest = extent.quotient(left);
      const int index = left - rest * extent_of(extent);
      left = rest;
      return index;
    };
    const int inner = take(plan.inner_steps) * (packed ? lanes : 1);
    for (int i = 2; i >= 0; --i) point[i] = take(plan.axes[i].*grid);
    index = index_of<grid>(plan, point);
    const int outer = left * (packed ? 1 : lanes);
    exists = outer < plan.outer;
    const auto channels = [&](int pixels) {
      const int plane = pixels * plan.inner;
      return Channels<T, packed>{exists ? outer * plane + inner : 0, plan.inner, plane, plan.outer - 1 - outer};
    };
    in_x = channels(plan.pixel_count);
    in_y = channels(plan.place_count);
  }

  bool exists;
  Point point;
  int index;
  Channels<T, packed> in_x;
  Channels<T, packed> in_y;
};

/// Writes y, or else the sources of its maxima.
template <class T, bool packed>
__global__ void __launch_bounds__(block_threads, resident_blocks)
    pool_windows(const __grid_constant__ PoolingPlan plan) {
  using Real = Worked<T>;
  constexpr int lanes = channels_per_thread<T, packed>;
  const Target<T, packed, &Axis::places> target{plan};
  if (!target.exists) return;
  const Box window = window_at(plan, target.point);
  const auto load = [&](int pixel) { return target.in_x.load(plan.x, pixel); };

  WorkedPack<T, lanes> results{};
  if (plan.takes_maximum) {
    Pack<std::int32_t, lanes> sources;
    for (Real& result : results) result = -std::numeric_limits<Real>::infinity();
    for (std::int32_t& source : sources.lane) source = index_of<&Axis::pixels>(plan, window.begin);
    sweep<&Axis::pixels, 3>(plan, window, load, [&](const auto& loaded, int pixel, const Point&) {
      const auto x = target.in_x.values_of(loaded);
      for (int lane = 0; lane < lanes; ++lane) {
        const bool better = replaces_maximum(x[lane], results[lane]);
        results[lane] = better ? x[lane] : results[lane];
        sources.lane[lane] = better ? pixel : sources.lane[lane];
      }
    });
    if (plan.sources != nullptr) return target.in_y.store_sources(plan.sources, target.index, sources);
  } else {
    sweep<&Axis::pixels, 3>(plan, window, load, [&](const auto& loaded, int, const Point&) {
      const auto x = target.in_x.values_of(loaded);
      for (int lane = 0; lane < lanes; ++lane) results[lane] += x[lane];
    });
    const Real weight = weight_in<Real>(plan, window);
    for (Real& result : results) result *= weight;
  }
  target.in_y.store(plan.to, target.index, results);
}

template <class T, bool packed>
__global__ void __launch_bounds__(block_threads, resident_blocks)
    gather_gradients(const __grid_constant__ PoolingPlan plan) {
  using Real = Worked<T>;
  constexpr int lanes = channels_per_thread<T, packed>;
  const Target<T, packed, &Axis::pixels> target{plan};
  if (!target.exists) return;
  const Box places = places_around(plan, target.point);
  const auto load = [&](int place) { return target.in_y.load(plan.dy, place); };

  WorkedPack<T, lanes> sums{};
  if (plan.takes_maximum) {
    const auto with_sources = [&](int place) {
      return std::pair{load(place), target.in_y.load_sources(plan.sources, place)};
    };
    sweep<&Axis::places, 1>(plan, places, with_sources, [&](const auto& loaded, int, const Point&) {
      const auto dy = target.in_y.values_of(loaded.first);
      for (int lane = 0; lane < lanes; ++lane) sums[lane] += loaded.second.lane[lane] == target.index ? dy[lane] : 0;
    });
  } else {
    sweep<&Axis::places, 1>(plan, places, load, [&](const auto& loaded, int, const Point& place) {
      const auto dy = target.in_y.values_of(loaded);
      const Real weight = weight_in<Real>(plan, window_at(plan, place));
      for (int lane = 0; lane < lanes; ++lane) sums[lane] += weight * dy[lane];
    });
  }
  target.in_x.store(plan.to, target.index, sums);
}

template <class T, bool packed>
cudaError_t start_pooling(const PoolingPlan& plan, cudaStream_t stream) {
  const auto blocks = [&](int points) { return divide_up(Index{points} * plan.threads_per_pixel, block_threads); };
  if (plan.dy == nullptr || plan.takes_maximum) {
    const cudaError_t status = start(pool_windows<T, packed>, blocks(plan.place_count), plan, stream);
    if (status != cudaSuccess || plan.dy == nullptr) return status;
  }
  return start(gather_gradients<T, packed>, blocks(plan.pixel_count), plan, stream);
}

}  // namespace

cudaError_t start_kernel(const PoolingPlan& plan, cudaStream_t stream) {
  return with_floating_type(plan.type, [&]<class T>(T) {
    return plan.packed ? start_pooling<T, true>(plan, stream) : start_pooling<T, false>(plan, stream);
  });
}

}  // namespace tidemark::ops
