#pragma once

#include <cub/util_ptx.cuh>

#include "backends/cuda/kernels/kernel.cuh"
#include "backends/cuda/reducer/plan.hpp"

// Which part of a reduction each thread computes, and how a team of threads merges its results.
namespace tidemark::ops {

/// A thread's position in its team. The size of a team is known only at run time, which rules out CUB's own reductions.
struct TeamPosition {
  __device__ TeamPosition(int team_shift, bool neighbours, Index block) : team{1 << team_shift} {
    const int thread = static_cast<int>(threadIdx.x);
    const int teams_shift = __popc(block_threads - 1) - team_shift;
    spacing = neighbours ? 1 : 1 << teams_shift;
    member = neighbours ? thread & (team - 1) : thread >> teams_shift;
    item = (block << teams_shift) + (neighbours ? thread >> team_shift : thread & (spacing - 1));
  }

  /// The whole block calls it. Each team's member 0 gets the result.
  template <class Kind>
  __device__ typename Kind::Partial merge(const Kind& kind, typename Kind::Partial partial) const {
    const int reach = spacing * team;
#pragma unroll 1
    for (int offset = spacing; offset < min(reach, warp_threads); offset *= 2) {
      partial = kind.merge(partial, cub::ShuffleDown<warp_threads>(partial, offset, warp_threads - 1, ~0U));
    }
    if (const int gap = max(spacing, warp_threads); gap < reach) {
      __shared__ typename Kind::Partial shared[block_threads];
      __syncthreads();  // an earlier call may still be reading
      shared[threadIdx.x] = partial;
      __syncthreads();
#pragma unroll 1
      for (int offset = gap; member == 0 && offset < reach; offset += gap) {
        partial = kind.merge(partial, shared[threadIdx.x + offset]);
      }
    }
    return partial;
  }

  int team;
  int spacing;  ///< between a team's threads
  int member;
  Index item;
};

/// Forces a value to stay in registers. To save two registers, the compiler would otherwise recompute it for every
/// load.
template <class Value>
__device__ Value keep_in_register(Value value) {
  asm volatile("" : "+l"(value));
  return value;
}

/// From the first element of the first run to that of another.
__device__ inline Index offset_of_run(const ReductionPlan& plan, Index run) {
  const Index repeat = plan.start_count.quotient(run);
  const Index start = run - repeat * plan.start_count.value();
  return locate(plan.repeats, repeat)[0] + (start == 0 ? 0 : plan.starts[start]);
}

/// What a thread is to do in the first kernel.
struct ThreadWork {
  __device__ ThreadWork(const ReductionPlan& plan, bool along)
      : part{plan.blocks_per_part.quotient(Index{blockIdx.x})},
        position{plan.team_shift, along, blockIdx.x - part * plan.blocks_per_part.value()},
        has_item{position.item < plan.item_count},
        run{plan.items_per_run.quotient(position.item)},
        item_in_run{position.item - run * plan.items_per_run.value()},
        first_step{part * plan.steps_per_part} {}

  /// Runs this thread's steps through a TAD of `steps` steps, in batches. It calls `load` for every address of a batch
  /// before it calls `add` with each result and its step within the part, so that the loads are in flight together.
  template <int batch, class T, class Load, class Add>
  __device__ void sweep(const ReductionPlan& plan, const T* tad, Index steps, Load load, Add add) const {
    const int end = has_item ? static_cast<int>(min(steps - first_step, Index{plan.steps_per_part})) : 0;
    const ReductionPlan::Stepper& stepper = plan.stepper;
    const auto left_in = [](const Divisor& period, Index step, int most) {
      return static_cast<int>(min((period.quotient(step) + 1) * period.value() - step, Index{most}));
    };

#pragma unroll 1
    for (int step = position.member; step < end;) {
      const T* next = tad + locate(plan.steps, first_step + step)[0];
      int left = left_in(plan.steps.loops[0].extent, first_step + step, stepper.extent);
      const int stop = plan.steps.depth <= 2 ? end : step + left_in(stepper.plane, first_step + step, end - step);
#pragma unroll 1
      for (; step < stop; step += batch * position.team) {
        decltype(load(tad)) loaded[batch] = {};
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          if (step + i * position.team < stop) loaded[i] = load(next);
          left -= stepper.advance;
          next += stepper.offset + (left > 0 ? 0 : stepper.carry);
          left += left > 0 ? 0 : stepper.extent;
        }
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          if (step + i * position.team < stop) add(loaded[i], step + i * position.team);
        }
      }
      step = stop + ((position.member - stop) & (position.team - 1));  // its first in the next plane
    }
  }

  Index part;
  TeamPosition position;
  bool has_item;
  Index run;
  Index item_in_run;
  Index first_step;
};

}  // namespace tidemark::ops
