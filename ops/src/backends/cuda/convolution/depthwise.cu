// Depthwise convolutions. A thread keeps its channels' filters, or their gradients, in registers, and works through
// tile after tile. It loads each source pixel of a tile once, and the cache serves the pixels that tiles share.

#include "backends/cuda/convolution/image_window.cuh"
#include "backends/cuda/convolution/kernels.hpp"

namespace tidemark::ops::convolution {
namespace {

/// What one thread does, in either kernel.
template <class T, bool channels_last, int size, int down, int up>
class Worker {
 public:
  using Element = T;
  static constexpr Stencil stencil{channels_last, size, down, up};
  static constexpr int lanes = stencil.lanes(sizeof(T));
  static constexpr int taps = size * size;
  static constexpr int rows = stencil.tile().y;
  static constexpr int columns = stencil.tile().x;
  static constexpr int most_block_channels = channels_last ? warp_threads * lanes : depthwise_threads / warp_threads;

  /// On a multiprocessor. Without a bound, the compiler saves registers at the cost of loads in flight.
  static constexpr int least_blocks = taps * lanes > 64 ? 2 : taps* lanes > 32 ? 3 : taps* lanes > 16 ? 4 : 6;

  /// A value for each of the thread's channels.
  using Values = float[lanes];

  using Window = ImageWindow<T, lanes, channels_last>;

  __device__ explicit Worker(const Depthwise& plan) : plan_{plan} {}

  // Neighbouring threads differ in whatever is neighbouring in memory.
  __device__ static int channel_thread() { return channels_last ? threadIdx.x : threadIdx.y; }
  __device__ static int tile_thread() { return channels_last ? threadIdx.y : threadIdx.x; }
  __device__ static int tile_threads() { return channels_last ? blockDim.y : blockDim.x; }
  __device__ static int thread() { return threadIdx.y * blockDim.x + threadIdx.x; }

  __device__ int block_channel() const { return blockIdx.x * plan_.channel_threads * lanes; }
  __device__ int channel() const { return block_channel() + channel_thread() * lanes; }
  __device__ bool has_channel() const { return channel() < plan_.channels; }
  /// How many weights the block's filters have.
  __device__ int block_weights() const {
    return min(plan_.channel_threads * lanes, plan_.channels - block_channel()) * taps;
  }
  /// Where one of the thread's weights is among those.
  __device__ int weight_index(int lane, int tap) const {
    return (channel_thread() * lanes + lane) * taps + (plan_.mirrored ? taps - 1 - tap : tap);
  }

  /// Calls `visit(source, places)` with the windows of each of the thread's tiles.
  template <class Visit>
  __device__ void for_each_tile(Visit visit) const {
#pragma unroll 1
    for (int tile = blockIdx.y * tile_threads() + tile_thread(); tile < plan_.tiles;
         tile += gridDim.y * tile_threads()) {
      const int strip = plan_.tile_columns.quotient(tile);
      const int image = plan_.tile_rows.quotient(strip);
      const int y = (strip - image * int(plan_.tile_rows.value())) * rows;
      const int x = (tile - strip * int(plan_.tile_columns.value())) * columns;
      const Pair source{plan_.first_source.y + y * down / up, plan_.first_source.x + x * down / up};
      const Pair place{plan_.first_place.y + y, plan_.first_place.x + x};
      visit(Window{plan_.source_data, plan_.source, plan_.channels, image, channel(), source},
            Window{plan_.place_data, plan_.places, plan_.channels, image, channel(), place});
    }
  }

  /// Calls `visit(value, lane, tap, row, column)` for each source value and each place of the tile that sees it.
  template <class Visit>
  __device__ static void for_each_term(const Window& source, Visit visit) {
    constexpr Stencil shape = stencil;  // device code cannot call a member of a static object
#pragma unroll
    for (int y = 0; y < shape.span(rows); ++y) {
#pragma unroll
      for (int x = 0; x < shape.span(columns); ++x) {
        Values values;
        source.load(y, x, values);
#pragma unroll
        for (int place = 0; place < rows * columns; ++place) {
          const int r = shape.tap(y, place / columns);
          const int s = shape.tap(x, place % columns);
          if (r < 0 || r >= size || s < 0 || s >= size) continue;
#pragma unroll
          for (int lane = 0; lane < lanes; ++lane) visit(values[lane], lane, r * size + s, place);
        }
      }
    }
  }

 private:
  const Depthwise& plan_;
};

template <class W>
__global__ void __launch_bounds__(depthwise_threads, W::least_blocks)
    depthwise_convolve(const __grid_constant__ Depthwise plan) {
  using T = typename W::Element;
  const W worker{plan};

  // By way of shared memory, as neighbouring threads' weights are a whole filter apart.
  __shared__ float staged[W::most_block_channels * W::taps];
  const T* const filters = static_cast<const T*>(plan.filter_data) + worker.block_channel() * W::taps;
#pragma unroll 4
  for (int i = W::thread(); i < worker.block_weights(); i += depthwise_threads) staged[i] = filters[i];
  __syncthreads();
  if (!worker.has_channel()) return;

  typename W::Values weights[W::taps];
  typename W::Values bias{};
#pragma unroll
  for (int lane = 0; lane < W::lanes; ++lane) {
#pragma unroll
    for (int tap = 0; tap < W::taps; ++tap) weights[tap][lane] = staged[worker.weight_index(lane, tap)];
    if (plan.bias != nullptr) bias[lane] = static_cast<const T*>(plan.bias)[worker.channel() + lane];
  }

  const bool clamps = !plan.clamp.is_identity();
  worker.for_each_tile([&](const auto& source, const auto& places) {
    typename W::Values sums[W::rows * W::columns];
#pragma unroll
    for (auto& sum : sums) memcpy(sum, bias, sizeof sum);
    W::for_each_term(
        source, [&](float value, int lane, int tap, int place) { sums[place][lane] += value * weights[tap][lane]; });
    if (W::stencil.up == 1 && clamps) {
#pragma unroll
      for (int i = 0; i < W::rows * W::columns * W::lanes; ++i) {
        float& sum = sums[i / W::lanes][i % W::lanes];
        sum = plan.clamp(sum);
      }
    }
#pragma unroll
    for (int place = 0; place < W::rows * W::columns; ++place)
      places.store(place / W::columns, place % W::columns, sums[place]);
  });
}

/// Returns whether the sums are all finite. A place beyond the image reads as zero, which spreads a NaN or an Inf of
/// the source to taps that never see it. Leaving such places out takes more predicates than there are, so it is
/// optional.
template <bool leaves_out_beyond, class W>
__device__ bool sum_filter_terms(const W& worker, typename W::Values (&sums)[W::taps]) {
#pragma unroll
  for (int i = 0; i < W::taps * W::lanes; ++i) sums[i / W::lanes][i % W::lanes] = 0;
  worker.for_each_tile([&](const auto& source, const auto& places) {
    typename W::Values dy[W::rows * W::columns];
#pragma unroll
    for (int place = 0; place < W::rows * W::columns; ++place)
      places.load(place / W::columns, place % W::columns, dy[place]);
    W::for_each_term(source, [&](float value, int lane, int tap, int place) {
      if (!leaves_out_beyond || places.has(place / W::columns, place % W::columns))
        sums[tap][lane] += value * dy[place][lane];
    });
  });
  float total = 0;
#pragma unroll
  for (int i = 0; i < W::taps * W::lanes; ++i) total += sums[i / W::lanes][i % W::lanes];
  return isfinite(total);
}

template <class W>
__global__ void __launch_bounds__(depthwise_threads, W::least_blocks)
    depthwise_filter_gradient(const __grid_constant__ Depthwise plan) {
  const W worker{plan};

  typename W::Values sums[W::taps]{};
  if (worker.has_channel() && !sum_filter_terms<false>(worker, sums)) sum_filter_terms<true>(worker, sums);

  // The threads of a warp that have the same channels add up first. Then the warps that do take turns.
  const int apart = W::stencil.channels_last ? plan.channel_threads : 1;
#pragma unroll 1
  for (int distance = apart; distance < warp_threads; distance *= 2) {
#pragma unroll
    for (int i = 0; i < W::taps * W::lanes; ++i) {
      float& sum = sums[i / W::lanes][i % W::lanes];
      sum += __shfl_xor_sync(~0U, sum, distance);
    }
  }
  __shared__ float staged[W::most_block_channels * W::taps];
  constexpr int turns = W::stencil.channels_last ? depthwise_threads / warp_threads : 1;
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    if (W::thread() / warp_threads % turns == turn && W::thread() % warp_threads < apart) {
#pragma unroll
      for (int i = 0; i < W::taps * W::lanes; ++i) {
        float& total = staged[worker.weight_index(i % W::lanes, i / W::lanes)];
        total = (turn == 0 ? 0 : total) + sums[i / W::lanes][i % W::lanes];
      }
    }
    __syncthreads();
  }

  float* const part =
      static_cast<float*>(plan.filter_data) + (Index{blockIdx.y} * plan.channels + worker.block_channel()) * W::taps;
  for (int i = W::thread(); i < worker.block_weights(); i += depthwise_threads) part[i] = staged[i];
}

using Kernel = void (*)(Depthwise);

template <class T, bool last, int size>
Kernel kernel_of_size(const Depthwise& plan) {
  using Plain = Worker<T, last, size, 1, 1>;
  using Down = Worker<T, last, size, 2, 1>;
  if (plan.stencil.up == 2) return depthwise_convolve<Worker<T, last, size, 1, 2>>;
  if (plan.stencil.down == 2) return plan.makes_filter ? depthwise_filter_gradient<Down> : depthwise_convolve<Down>;
  return plan.makes_filter ? depthwise_filter_gradient<Plain> : depthwise_convolve<Plain>;
}

template <class T, bool last>
Kernel kernel_of_order(const Depthwise& plan) {
  if (plan.stencil.size == 3) return kernel_of_size<T, last, 3>(plan);
  return plan.stencil.size == 5 ? kernel_of_size<T, last, 5>(plan) : kernel_of_size<T, last, 7>(plan);
}

template <class T>
Kernel kernel_of_type(const Depthwise& plan) {
  return plan.stencil.channels_last ? kernel_of_order<T, true>(plan) : kernel_of_order<T, false>(plan);
}

}  // namespace

cudaError_t start_kernel(const Depthwise& depthwise, cudaStream_t stream) {
  const Kernel kernel = depthwise.type == ElementType::f32   ? kernel_of_type<float>(depthwise)
                        : depthwise.type == ElementType::f16 ? kernel_of_type<__half>(depthwise)
                                                             : kernel_of_type<__nv_bfloat16>(depthwise);
  const unsigned across = depthwise.channel_threads;
  const unsigned along = depthwise_threads / across;
  const dim3 block = depthwise.stencil.channels_last ? dim3{across, along} : dim3{along, across};
  const dim3 grid(divide_up(depthwise.channels, across * depthwise.stencil.lanes(element_size(depthwise.type))),
                  depthwise.shares);
  void* arguments = const_cast<Depthwise*>(&depthwise);
  return cudaLaunchKernel(kernel, grid, block, &arguments, 0, stream);
}

}  // namespace tidemark::ops::convolution
