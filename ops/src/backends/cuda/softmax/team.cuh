#pragma once

#include <array>

#include <cooperative_groups.h>

#include "backends/cuda/kernels/kernel.cuh"
#include "backends/cuda/softmax/plan.hpp"
#include "backends/interface/softmax_line.hpp"

namespace tidemark::ops {

/// The threads that share a part of an item, and how they pool what they know of its `count` lines. The whole block
/// makes each call, and every member gets the same bits.
template <class Real, bool backward, int count>
class SoftmaxTeam {
 public:
  using Lines = std::array<SoftmaxLine<Real, backward>, count>;
  static_assert(sizeof(Lines) <= SoftmaxPlan::partial_bytes);

  __device__ explicit SoftmaxTeam(const SoftmaxPlan& plan) : plan_{plan} {
    const int thread = static_cast<int>(threadIdx.x);
    const int block = plan.parts.quotient(static_cast<int>(blockIdx.x));
    size = 1 << plan.team_shift;
    member = (thread >> plan.neighbour_shift) & (size - 1);
    part = static_cast<int>(blockIdx.x) - block * parts();
    item = block * plan.items_per_block() +
           (thread >> (plan.neighbour_shift + plan.team_shift) << plan.neighbour_shift) + neighbour();
  }

  __device__ static Lines empty() {
    Lines lines;
    for (auto& line : lines) line = line.empty();
    return lines;
  }

  __device__ int parts() const { return static_cast<int>(plan_.parts.value()); }

  __device__ void merge_members(Lines& lines) const { merge_among(reach(), lines); }

  /// For the second launch to find.
  __device__ void save(const Lines& lines) const {
    if (member == 0) *saved(part) = lines;
  }

  /// Replaces this part's lines with those of the whole item. A block that calls it calls `leave` before it ends.
  __device__ void merge_parts(Lines& lines) const {
    // Where one warp's members can take a part each, every warp merges them by itself, which needs no barrier.
    const int threads = parts() <= warp_threads >> plan_.neighbour_shift ? min(reach(), warp_threads) : reach();
    if (plan_.phase == SoftmaxPlan::Phase::write) {
      lines = share_of_parts(threads, [&](int other) { return saved(other); });
      merge_among(threads, lines);
      return;
    }
#if __CUDA_ARCH__ >= 900
    __shared__ Lines posted[warp_threads];
    using Cluster = cooperative_groups::cluster_group;
    if (member == 0) posted[neighbour()] = lines;
    Cluster::sync();
    lines = share_of_parts(threads, [&](int other) { return Cluster::map_shared_rank(&posted[neighbour()], other); });
    merge_among(threads, lines);
    // The merge has used all that was read from other blocks, so this needs no fence.
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
  }

  /// A block's shared memory must last until the rest of its cluster has read it.
  __device__ void leave() const {
#if __CUDA_ARCH__ >= 900
    if (plan_.phase == SoftmaxPlan::Phase::whole) cooperative_groups::cluster_group::barrier_wait();
#endif
  }

  int size;
  int member;
  int part;
  int item;

 private:
  __device__ int neighbours() const { return 1 << plan_.neighbour_shift; }
  __device__ int neighbour() const { return static_cast<int>(threadIdx.x) & (neighbours() - 1); }
  /// The threads of neighbouring teams together.
  __device__ int reach() const { return 1 << (plan_.team_shift + plan_.neighbour_shift); }
  __device__ Lines* saved(int which) const { return static_cast<Lines*>(plan_.partials) + item * parts() + which; }

  template <class Find>
  __device__ Lines share_of_parts(int threads, Find find) const {
    const int members = threads >> plan_.neighbour_shift;
    Lines lines = empty();
#pragma unroll 1
    for (int other = member & (members - 1); other < parts(); other += members) {
      const Lines theirs = *find(other);
      for (int i = 0; i < count; ++i) lines[i].merge(theirs[i]);
    }
    return lines;
  }

  __device__ static auto& of_each_warp() {
    __shared__ Pack<Real, count> shared[block_threads];
    return shared;
  }

  /// Within each aligned group of so many threads, which is at most `reach`.
  __device__ void merge_among(int threads, Lines& lines) const {
    Pack<Real, count> values;
    if constexpr (!backward) {
      for (int i = 0; i < count; ++i) values.lane[i] = lines[i].top;
      all_reduce(threads, values, [](Real a, Real b) { return fmax(a, b); });
      for (int i = 0; i < count; ++i) lines[i].raise_top(values.lane[i]);
    }
    for (int i = 0; i < count; ++i) values.lane[i] = lines[i].sum;
    all_reduce(threads, values, [](Real a, Real b) { return a + b; });
    for (int i = 0; i < count; ++i) lines[i].sum = values.lane[i];
  }

  template <class Combine>
  __device__ void all_reduce(int threads, Pack<Real, count>& values, Combine combine) const {
#pragma unroll 1
    for (int offset = neighbours(); offset < min(threads, warp_threads); offset *= 2) {
      for (Real& value : values.lane) value = combine(value, __shfl_xor_sync(~0U, value, offset));
    }
    if (threads <= warp_threads) return;

    auto& shared = of_each_warp();
    const int thread = static_cast<int>(threadIdx.x);
    __syncthreads();  // an earlier call may still be reading
    if (thread % warp_threads < neighbours()) shared[thread] = values;
    __syncthreads();
    const int first = (thread & -threads) + neighbour();
    values = shared[first];
#pragma unroll 1
    for (int offset = warp_threads; offset < threads; offset += warp_threads) {
      const Pack<Real, count> theirs = shared[first + offset];
      for (int i = 0; i < count; ++i) values.lane[i] = combine(values.lane[i], theirs.lane[i]);
    }
  }

  const SoftmaxPlan& plan_;
};

}  // namespace tidemark::ops
