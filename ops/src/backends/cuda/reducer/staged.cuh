#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "backends/cuda/reducer/folds.cuh"
#include "backends/cuda/reducer/thread_work.cuh"

// The kernel for short TADs, which threads could neither share well nor load well on their own.
namespace tidemark::ops {

/// A block's copy of a stretch of memory, in shared memory.
template <class T>
class Stage {
 public:
  /// The whole block makes it, of `count` elements that threads will read `stride` apart. With what comes before them
  /// in their first aligned pack, they fit ReductionPlan::stage_bytes.
  __device__ Stage(const T* first, int count, int stride)
      : begin_{static_cast<int>(reinterpret_cast<std::uintptr_t>(first) / sizeof(T) % lanes)},
        gap_{stride % lanes == 0 ? unsigned{sizeof(Word) / sizeof(T)} : 0} {
    __shared__ uint4 packs[ReductionPlan::stage_bytes / line_bytes * (line_bytes + sizeof(Word)) / sizeof(uint4)];
    elements_ = reinterpret_cast<T*>(packs);
    const T* const aligned = first - begin_;
    const int end = begin_ + count;
    const int thread = static_cast<int>(threadIdx.x);
    const auto is_whole = [&](int pack) { return pack * lanes >= begin_ && pack < end / lanes; };

    constexpr int iterations = ReductionPlan::stage_bytes / sizeof(uint4) / block_threads;
    uint4 loaded[iterations] = {};
#pragma unroll
    for (int turn = 0; turn < iterations; ++turn) {
      const int pack = turn * block_threads + thread;
      if (is_whole(pack)) loaded[turn] = __ldg(reinterpret_cast<const uint4*>(aligned) + pack);
    }
    // The first pack and the last may reach beyond the tensor, so their elements are taken singly.
    const int edge = thread < lanes ? thread : max(end / lanes - 1, 0) * lanes + thread;
    if (edge >= begin_ && edge < end && !is_whole(edge / lanes)) *place(edge) = aligned[edge];
#pragma unroll
    for (int turn = 0; turn < iterations; ++turn) {
      const int pack = turn * block_threads + thread;
      if (!is_whole(pack)) continue;
      if (gap_ == 0) {
        packs[pack] = loaded[turn];
      } else {
        using Words = std::array<Word, sizeof(uint4) / sizeof(Word)>;
        *reinterpret_cast<Words*>(place(pack * lanes)) = std::bit_cast<Words>(loaded[turn]);
      }
    }
    __syncthreads();
  }

  __device__ T operator[](int element) const { return *place(begin_ + element); }

 private:
  static constexpr int lanes = pack_lanes<T>;
  using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

  __device__ T* place(unsigned slot) const {
    return elements_ + (slot + slot / unsigned{line_bytes / sizeof(T)} * gap_);
  }

  int begin_;
  /// Threads that are whole packs apart would meet in a few banks. For those, a Word is left out after each line.
  unsigned gap_;
  T* elements_;
};

template <class Kind, class T>
__global__ void __launch_bounds__(block_threads) fold_staged(const __grid_constant__ ReductionPlan plan) {
  const ReductionPlan::Staging& staging = plan.staging;
  const int stride = static_cast<int>(plan.run_stride);
  const Index run = plan.items_per_run.quotient(Index{blockIdx.x});
  const Index first_in_run = (blockIdx.x - run * plan.items_per_run.value()) * staging.groups;
  const int groups = static_cast<int>(min(plan.run_length - first_in_run, Index{staging.groups}));
  const Stage<T> stage{static_cast<const T*>(plan.elements) + offset_of_run(plan, run) + first_in_run * stride,
                       (groups - 1) * stride + staging.span, stride};

  // A thread takes the same member of every so many groups.
  const int thread = static_cast<int>(threadIdx.x);
  const int members = static_cast<int>(staging.members.value());
  const int first_group = staging.members.quotient(thread);
  const int side_by_side = staging.members.quotient(block_threads);
  if (first_group >= side_by_side) return;
  const int start = (thread - first_group * members) * staging.member_stride;

  const Kind kind{plan.fold};
  const int length = static_cast<int>(plan.tad_length);
  const int step = static_cast<int>(plan.steps.loops[0].strides[0]);
  Index result = (run * plan.run_length + first_in_run) * members + thread;
#pragma unroll 1
  for (int group = first_group; group < groups; group += side_by_side, result += side_by_side * members) {
    typename Kind::Running running = kind.start();
#pragma unroll 2
    for (int i = 0; i < length; ++i) kind.add(running, stage[start + group * stride + i * step], i);
    store_result<Kind>(plan, result, Kind::settle(running, 0), length);
  }
}

}  // namespace tidemark::ops
