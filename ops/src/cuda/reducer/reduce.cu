// The kernels that reduce. plan.hpp says how the work is shared out.

#include <cub/util_ptx.cuh>

#include "cuda/kernels/kernel.cuh"
#include "cuda/reducer/folds.cuh"
#include "cuda/reducer/kernels.hpp"

namespace tidemark::ops {
namespace {

/// A thread's place in its block. The size of a team is known only at run time, which rules out CUB's own reductions.
struct Seat {
  __device__ Seat(int team_shift, bool neighbours, Index block) : team{1 << team_shift} {
    const int thread = static_cast<int>(threadIdx.x);
    const int teams_shift = __popc(block_threads - 1) - team_shift;
    spacing = neighbours ? 1 : 1 << teams_shift;
    member = neighbours ? thread & (team - 1) : thread >> teams_shift;
    item = (block << teams_shift) + (neighbours ? thread >> team_shift : thread & (spacing - 1));
  }

  /// The whole block calls it. Each team's member 0 gets the result.
  template <class Kind>
  __device__ typename Kind::Partial merge(typename Kind::Partial partial) const {
    const int reach = spacing * team;
#pragma unroll 1
    for (int offset = spacing; offset < min(reach, warp_threads); offset *= 2) {
      partial = Kind::merge(partial, cub::ShuffleDown<warp_threads>(partial, offset, warp_threads - 1, ~0U));
    }
    if (const int gap = max(spacing, warp_threads); gap < reach) {
      __shared__ typename Kind::Partial shared[block_threads];
      __syncthreads();  // an earlier call may still be reading
      shared[threadIdx.x] = partial;
      __syncthreads();
#pragma unroll 1
      for (int offset = gap; member == 0 && offset < reach; offset += gap) {
        partial = Kind::merge(partial, shared[threadIdx.x + offset]);
      }
    }
    return partial;
  }

  int team;
  int spacing;  ///< between a team's threads
  int member;
  Index item;
};

/// Keeps a value in registers. To save two, the compiler would otherwise work it out again for every load.
template <class Value>
__device__ Value held(Value value) {
  asm volatile("" : "+l"(value));
  return value;
}

/// What a thread is to do in the first kernel.
struct Share {
  __device__ Share(const Folding& plan, bool along)
      : part{plan.blocks_per_part.quotient(blockIdx.x)},
        seat{plan.team_shift, along, blockIdx.x - part * plan.blocks_per_part.value()},
        has_item{seat.item < plan.item_count},
        run{plan.items_per_run.quotient(seat.item)},
        item_in_run{seat.item - run * plan.items_per_run.value()},
        first_step{part * plan.steps_per_part} {}

  __device__ Index run_offset(const Folding& plan) const {
    if (plan.start_count.value() == 1) return locate(plan.repeats, run)[0];
    const Index repeat = plan.start_count.quotient(run);
    return locate(plan.repeats, repeat)[0] + plan.starts[run - repeat * plan.start_count.value()];
  }

  /// Takes this thread's steps, of a TAD that has `steps`. It calls `load` with the addresses of a batch of them, and
  /// only then `add` with what that gave and the step within the part, so that the loads are in flight together.
  template <int batch, class T, class Load, class Add>
  __device__ void sweep(const Folding& plan, const T* tad, Index steps, Load load, Add add) const {
    const int end = has_item ? static_cast<int>(min(steps - first_step, Index{plan.steps_per_part})) : 0;
    const Folding::Stepper& stepper = plan.stepper;
    const Nest<1>::Loop& inner = plan.steps.loops[0];
    const Index outer_index = inner.extent.quotient(first_step + seat.member);
    const Index inner_index = first_step + seat.member - outer_index * inner.extent.value();
    const T* next = tad + outer_index * plan.steps.loops[1].strides[0] + inner_index * inner.strides[0];
    int left = static_cast<int>(min(inner.extent.value() - inner_index, Index{stepper.extent}));
    tad = held(tad);

#pragma unroll 1
    for (int step = seat.member; step < end; step += batch * seat.team) {
      const T* addresses[batch];
      if (plan.steps.depth <= 2) {
#pragma unroll
        for (const T*& address : addresses) {
          address = next;
          left -= stepper.advance;
          next += stepper.offset + (left > 0 ? 0 : stepper.carry);
          left += left > 0 ? 0 : stepper.extent;
        }
      } else {
#pragma unroll
        for (int i = 0; i < batch; ++i) addresses[i] = tad + locate(plan.steps, first_step + (step + i * seat.team))[0];
      }
      decltype(load(tad)) loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (step + i * seat.team < end) loaded[i] = load(addresses[i]);
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (step + i * seat.team < end) add(loaded[i], step + i * seat.team);
      }
    }
  }

  Index part;
  Seat seat;
  bool has_item;
  Index run;
  Index item_in_run;
  Index first_step;
};

/// A pack stays in whole registers until it is used. Taking it apart any sooner would wait for the load.
template <class T, int lanes>
using Raw = std::conditional_t<lanes == 1, T, uint4>;

template <int lanes, class T>
__device__ Raw<T, lanes> load_raw(const T* address) {
  return __ldg(reinterpret_cast<const Raw<T, lanes>*>(address));
}

template <class T, int lanes>
__device__ Pack<T, lanes> unpack(const Raw<T, lanes>& raw) {
  Pack<T, lanes> pack;
  memcpy(&pack, &raw, sizeof pack);
  return pack;
}

template <class Kind>
__device__ void deliver(const Folding& plan, Index part, Index result, typename Kind::Partial partial) {
  if (plan.parts > 1) {
    static_cast<typename Kind::Partial*>(plan.partials)[part * plan.result_count + result] = partial;
  } else {
    static_cast<typename Kind::Result*>(plan.results)[result] = Kind{plan.fold}.finish(partial, plan.tad_length);
  }
}

template <class Kind, class T, int lanes>
__global__ void __launch_bounds__(block_threads) fold_along(const __grid_constant__ Folding plan) {
  const Kind kind{plan.fold};
  const Share share{plan, true};
  const T* const tad =
      static_cast<const T*>(plan.elements) + share.run_offset(plan) + share.item_in_run * plan.run_stride;

  // What lies before the first aligned pack goes to the first part, and what lies after the last to the last.
  const int head = static_cast<int>(-(reinterpret_cast<std::uintptr_t>(tad) / sizeof(T)) % lanes);
  const Index steps = (plan.tad_length - head) / lanes;
  const Index first = share.first_step * lanes;
  typename Kind::Running running = Kind::start();
  const auto add_singly = [&](bool wanted, Index from, Index to) {
    if (!wanted || !share.has_item) return;
#pragma unroll 1
    for (Index i = from + share.seat.member; i < to; i += share.seat.team) {
      kind.add(running, tad[i], static_cast<int>(i - first));
    }
  };

  add_singly(lanes > 1 && share.part == 0, 0, head);
  share.sweep<lanes == 1 ? 8 : 4>(
      plan, tad + head, steps, [](const T* address) { return load_raw<lanes>(address); },
      [&](const Raw<T, lanes>& raw, int step) {
        const Pack<T, lanes> pack = unpack<T, lanes>(raw);
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) kind.add(running, pack.lane[lane], head + step * lanes + lane);
      });
  add_singly(lanes > 1 && share.part == plan.parts - 1, head + steps * lanes, plan.tad_length);

  const typename Kind::Partial partial = share.seat.merge<Kind>(Kind::settle(running, first));
  if (share.has_item && share.seat.member == 0) deliver<Kind>(plan, share.part, share.seat.item, partial);
}

/// An item's TADs are a pack, or else are spread along the run so that neighbouring threads still read neighbours.
template <class Kind, class T, bool packed>
__global__ void __launch_bounds__(block_threads) fold_across(const __grid_constant__ Folding plan) {
  constexpr int lanes = packed ? pack_lanes<T> : Folding::spread_lanes(sizeof(T));
  const Kind kind{plan.fold};
  const Share share{plan, false};
  const Index first_in_run = share.item_in_run * (packed ? lanes : 1);
  const Index lane_step = packed ? 1 : plan.items_per_run.value();
  const auto has_lane = [&](int lane) { return packed || first_in_run + lane * lane_step < plan.run_length; };
  const T* const tad = static_cast<const T*>(plan.elements) + share.run_offset(plan) + first_in_run * plan.run_stride;

  typename Kind::Running running[lanes];
  for (auto& each : running) each = Kind::start();
  // A lane beyond the end of the run reads the first one's TAD, and is dropped.
  Index lane_offsets[lanes] = {};
  if constexpr (!packed) {
#pragma unroll
    for (int lane = 1; lane < lanes; ++lane)
      lane_offsets[lane] = held(has_lane(lane) ? lane * lane_step * plan.run_stride : 0);
  }
  const auto load = [&](const T* address) {
    if constexpr (packed) {
      return load_raw<lanes>(address);
    } else {
      std::array<T, lanes> spread;
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) spread[lane] = load_raw<1>(address + lane_offsets[lane]);
      return spread;
    }
  };
  share.sweep<4>(plan, tad, plan.tad_length, load, [&](const auto& loaded, int step) {
    Pack<T, lanes> pack;
    memcpy(&pack, &loaded, sizeof pack);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) kind.add(running[lane], pack.lane[lane], step);
  });

  typename Kind::Partial partials[lanes];
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    partials[lane] = share.seat.merge<Kind>(Kind::settle(running[lane], share.first_step));
  }
  if (!share.has_item || share.seat.member != 0) return;

  const Index first_result = share.run * plan.run_length + first_in_run;
  if (packed && plan.parts == 1) {
    Pack<typename Kind::Result, lanes> results;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) results.lane[lane] = kind.finish(partials[lane], plan.tad_length);
    static_cast<decltype(results)*>(plan.results)[first_result / lanes] = results;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    if (has_lane(lane)) deliver<Kind>(plan, share.part, first_result + lane * lane_step, partials[lane]);
  }
}

template <class Kind>
__global__ void __launch_bounds__(block_threads) merge_parts(const __grid_constant__ Folding plan) {
  using Partial = typename Kind::Partial;
  static_assert(sizeof(Partial) <= Folding::partial_bytes);
  const Seat seat{plan.merging_shift, false, blockIdx.x};
  const bool has_item = seat.item < plan.result_count;

  Partial partial = Kind::settle(Kind::start(), 0);
#pragma unroll 4
  for (Index part = seat.member; part < (has_item ? plan.parts : 0); part += seat.team) {
    partial = Kind::merge(partial, static_cast<const Partial*>(plan.partials)[part * plan.result_count + seat.item]);
  }
  partial = seat.merge<Kind>(partial);
  if (has_item && seat.member == 0) {
    static_cast<typename Kind::Result*>(plan.results)[seat.item] = Kind{plan.fold}.finish(partial, plan.tad_length);
  }
}

template <class Kind, class T>
cudaError_t start_fold(const Folding& plan, cudaStream_t stream) {
  const bool along = plan.direction == Folding::Direction::along;
  auto* kernel = along ? fold_along<Kind, T, 1> : fold_across<Kind, T, false>;
  if constexpr (Folding::has_packs(sizeof(T))) {
    if (plan.packed) kernel = along ? fold_along<Kind, T, pack_lanes<T>> : fold_across<Kind, T, true>;
  }
  const cudaError_t status = start(kernel, plan.blocks_per_part.value() * plan.parts, plan, stream);
  if (status != cudaSuccess || plan.parts == 1) return status;
  return start(merge_parts<Kind>, divide_up(plan.result_count, block_threads >> plan.merging_shift), plan, stream);
}

}  // namespace

cudaError_t start_kernel(const Folding& folding, cudaStream_t stream) {
  return with_number_type(folding.type, [&]<class T>(T) {
    if (folding.fold.kind == Fold::Kind::sum) return start_fold<Sum<T>, T>(folding, stream);
    if (folding.fold.kind == Fold::Kind::greatest) return start_fold<Greatest<T>, T>(folding, stream);
    return start_fold<FirstGreatest<T>, T>(folding, stream);
  });
}

}  // namespace tidemark::ops
