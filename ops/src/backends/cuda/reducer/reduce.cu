// The kernels that reduce. plan.hpp says how the work is shared out.

#include "backends/cuda/reducer/folds.cuh"
#include "backends/cuda/reducer/kernels.hpp"
#include "backends/cuda/reducer/staged.cuh"
#include "backends/cuda/reducer/thread_work.cuh"

namespace tidemark::ops {
namespace {

template <class Kind>
__device__ void deliver(const ReductionPlan& plan, Index part, Index result, typename Kind::Partial partial) {
  if (plan.has_partials()) {
    static_cast<typename Kind::Partial*>(plan.partials)[part * plan.result_count + result] = partial;
  } else {
    store_result<Kind>(plan, result, partial, plan.tad_length);
  }
}

template <class Kind, class T, int lanes>
__global__ void __launch_bounds__(block_threads, resident_blocks)
    fold_along(const __grid_constant__ ReductionPlan plan) {
  const Kind kind{plan.fold};
  const ThreadWork work{plan, true};
  const T* const tad =
      static_cast<const T*>(plan.elements) + offset_of_run(plan, work.run) + work.item_in_run * plan.run_stride;

  // What lies before the first aligned pack goes to the first part, and what lies after the last to the last.
  const int head = static_cast<int>(-(reinterpret_cast<std::uintptr_t>(tad) / sizeof(T)) % lanes);
  const Index steps = (plan.tad_length - head) / lanes;
  const Index first = work.first_step * lanes;
  typename Kind::Running running = kind.start();
  const auto add_singly = [&](bool wanted, Index from, Index to) {
    if (!wanted || !work.has_item) return;
#pragma unroll 1
    for (Index i = from + work.position.member; i < to; i += work.position.team) {
      kind.add(running, tad[i], static_cast<int>(i - first));
    }
  };

  add_singly(lanes > 1 && work.part == 0, 0, head);
  work.sweep<lanes == 1 ? 8 : 4>(
      plan, tad + head, steps, [](const T* address) { return load_raw<lanes>(address); },
      [&](const Raw<T, lanes>& raw, int step) {
        const Pack<T, lanes> pack = unpack<T, lanes>(raw);
#pragma unroll
        for (int lane = 0; lane < lanes; ++lane) kind.add(running, pack.lane[lane], head + step * lanes + lane);
      });
  add_singly(lanes > 1 && work.part == plan.parts - 1, head + steps * lanes, plan.tad_length);

  const typename Kind::Partial partial = work.position.merge(kind, Kind::settle(running, first));
  if (work.has_item && work.position.member == 0) deliver<Kind>(plan, work.part, work.position.item, partial);
}

/// An item's TADs are a pack, or else are spread along the run so that neighbouring threads still read neighbours.
template <class Kind, class T, bool packed>
__global__ void __launch_bounds__(block_threads, resident_blocks)
    fold_across(const __grid_constant__ ReductionPlan plan) {
  constexpr int lanes = packed ? pack_lanes<T> : ReductionPlan::spread_lanes(sizeof(T));
  const Kind kind{plan.fold};
  const ThreadWork work{plan, false};
  const Index first_in_run = work.item_in_run * (packed ? lanes : 1);
  const Index lane_step = packed ? 1 : plan.items_per_run.value();
  const auto has_lane = [&](int lane) { return packed || first_in_run + lane * lane_step < plan.run_length; };
  const T* const tad =
      static_cast<const T*>(plan.elements) + offset_of_run(plan, work.run) + first_in_run * plan.run_stride;

  typename Kind::Running running[lanes];
  for (auto& each : running) each = kind.start();
  // A lane beyond the end of the run reads the first one's TAD, and is dropped.
  Index lane_offsets[lanes] = {};
  if constexpr (!packed) {
#pragma unroll
    for (int lane = 1; lane < lanes; ++lane)
      lane_offsets[lane] = keep_in_register(has_lane(lane) ? lane * lane_step * plan.run_stride : 0);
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
  work.sweep<4>(plan, tad, plan.tad_length, load, [&](const auto& loaded, int step) {
    Pack<T, lanes> pack;
    memcpy(&pack, &loaded, sizeof pack);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) kind.add(running[lane], pack.lane[lane], step);
  });

  typename Kind::Partial partials[lanes];
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    partials[lane] = work.position.merge(kind, Kind::settle(running[lane], work.first_step));
  }
  if (!work.has_item || work.position.member != 0) return;

  const Index first_result = work.run * plan.run_length + first_in_run;
  if (packed && !plan.has_partials() && plan.values == nullptr) {
    Pack<typename Kind::Result, lanes> results;
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) results.lane[lane] = kind.finish(partials[lane], plan.tad_length);
    static_cast<decltype(results)*>(plan.results)[first_result / lanes] = results;
    return;
  }
#pragma unroll
  for (int lane = 0; lane < lanes; ++lane) {
    if (has_lane(lane)) deliver<Kind>(plan, work.part, first_result + lane * lane_step, partials[lane]);
  }
}

template <class Kind, class T>
__global__ void __launch_bounds__(block_threads) merge_parts(const __grid_constant__ ReductionPlan plan) {
  using Partial = typename Kind::Partial;
  static_assert(sizeof(Partial) <= ReductionPlan::partial_bytes);
  const Kind kind{plan.fold};
  const TeamPosition position{plan.merging_shift, false, blockIdx.x};
  const auto& [shift, rows_left, columns] = plan.row_merging;
  const bool has_item = position.item < plan.result_count >> shift;
  const Index run = columns.quotient(position.item);
  const Index column = position.item - run * columns.value();
  const Index rows_joined = plan.tad_length << shift;

  typename Kind::Running running = kind.start();
#pragma unroll 1
  for (int row = position.member; row < (has_item ? rows_left : 0); row += position.team) {
    const Index offset = offset_of_run(plan, run) + (rows_joined + row) * columns.value() + column;
    kind.add(running, static_cast<const T*>(plan.elements)[offset], row);
  }
  Partial partial = Kind::settle(running, rows_joined);

  // A result has a partial from each part, for each of the rows that are joined.
  const Partial* const partials = static_cast<const Partial*>(plan.partials) + run * plan.run_length + column;
#pragma unroll 8
  for (Index nth = position.member; nth < (has_item ? plan.parts << shift : 0); nth += position.team) {
    const Index row = nth & ((1 << shift) - 1);
    Partial next = partials[(nth >> shift) * plan.result_count + row * columns.value()];
    if constexpr (requires { next.position; }) next.position = (next.position << shift) + row;
    partial = kind.merge(partial, next);
  }
  partial = position.merge(kind, partial);
  if (has_item && position.member == 0) store_result<Kind>(plan, position.item, partial, rows_joined + rows_left);
}

template <class Kind, class T>
cudaError_t start_fold(const ReductionPlan& plan, cudaStream_t stream) {
  const bool along = plan.direction == ReductionPlan::Direction::along;
  auto* kernel = along ? fold_along<Kind, T, 1> : fold_across<Kind, T, false>;
  if (plan.packed) kernel = along ? fold_along<Kind, T, pack_lanes<T>> : fold_across<Kind, T, true>;
  if (plan.direction == ReductionPlan::Direction::staged) kernel = fold_staged<Kind, T>;
  const cudaError_t status = start(kernel, plan.blocks_per_part.value() * plan.parts, plan, stream);
  if (status != cudaSuccess || !plan.has_partials()) return status;
  const Index blocks = divide_up(plan.result_count >> plan.row_merging.shift, block_threads >> plan.merging_shift);
  return start(merge_parts<Kind, T>, blocks, plan, stream);
}

}  // namespace

cudaError_t start_kernel(const ReductionPlan& folding, cudaStream_t stream) {
  return with_number_type(folding.type, [&]<class T>(T) {
    if (folding.fold.kind == Fold::Kind::sum) return start_fold<Sum<T>, T>(folding, stream);
    if constexpr (!std::is_integral_v<T>) {
      if (folding.fold.kind == Fold::Kind::euclidean) return start_fold<Euclidean<T>, T>(folding, stream);
    }
    if (folding.fold.kind == Fold::Kind::greatest) return start_fold<Greatest<T>, T>(folding, stream);
    return start_fold<FirstGreatest<T>, T>(folding, stream);
  });
}

}  // namespace tidemark::ops
