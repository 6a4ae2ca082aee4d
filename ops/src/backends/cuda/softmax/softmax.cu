// The kernel for softmax and its gradient. plan.hpp says how the work is shared out.

#include "backends/cuda/kernels/numbers.cuh"
#include "backends/cuda/softmax/kernels.hpp"
#include "backends/cuda/softmax/team.cuh"

namespace tidemark::ops {
namespace {

using Packing = SoftmaxPlan::Packing;
using Phase = SoftmaxPlan::Phase;

/// One thread's steps through its part of an item. It holds one *chunk* of them at a time.
template <class T, bool backward, Packing packing, bool short_rows>
class Share {
 public:
  using Real = Worked<T>;
  static constexpr int lanes = packing == Packing::none ? 1 : pack_lanes<T>;
  static constexpr int slots = SoftmaxPlan::slots(packing, backward || short_rows);
  static constexpr int line_count = packing == Packing::across ? lanes : 1;
  using Team = SoftmaxTeam<Real, backward, line_count>;
  using Lines = Team::Lines;

  __device__ Share(const SoftmaxPlan& plan, const Team& team) : plan_{plan} {
    const bool has_item = team.item < plan.item_count;
    const int slab = plan.items_per_slab.quotient(team.item);
    const int column = (team.item - slab * static_cast<int>(plan.items_per_slab.value())) * line_count;
    first_ = Index{slab} * plan.length * plan.stride + column;
    int steps = plan.length;
    int step_elements = plan.stride;
    if constexpr (packing == Packing::along) {
      const int head = static_cast<int>(-(reinterpret_cast<std::uintptr_t>(output() + first_) / sizeof(T)) % lanes);
      steps = (plan.length - head) / lanes;
      step_elements = lanes;
      if (has_item && team.part == 0) {
        const int tail = head + steps * lanes + team.member;
        if (team.member < head) load_edge(edges_[0], static_cast<int>(first_) + team.member);
        if (tail < plan.length) load_edge(edges_[1], static_cast<int>(first_) + tail);
      }
      first_ += head;
    }
    const int first_step = (team.part * plan.steps_per_member << plan.team_shift) + team.member;
    first_ += Index{first_step} * step_elements;
    jump_ = Index{step_elements} << plan.team_shift;
    steps_ = has_item ? min((steps - first_step + team.size - 1) >> plan.team_shift, plan.steps_per_member) : 0;
  }

  __device__ int last_chunk() const { return short_rows ? 0 : (plan_.steps_per_member - 1) / slots; }

  __device__ void load(int chunk) {
    for_each_slot(chunk, [&](int slot, Index offset) {
      for (int i = 0; i < input_count; ++i) held_[slot][i] = load_raw<lanes>(input(i) + offset);
    });
  }

  /// That chunk is the one held, here and in `write`.
  __device__ void add(int chunk, Lines& lines) const {
    if constexpr (!backward) {
      Real tops[line_count];
      for (int i = 0; i < line_count; ++i) tops[i] = lines[i].top;
      for_each_slot(chunk, [&](int slot, Index) {
        for_each_lane(slot,
                      [&](int lane, Real x, Real) { tops[lane % line_count] = fmax(tops[lane % line_count], x); });
      });
      for (int i = 0; i < line_count; ++i) lines[i].raise_top(tops[i]);
    }
    for_each_slot(chunk, [&](int slot, Index) {
      for_each_lane(slot,
                    [&](int lane, Real element, Real dy) { lines[lane % line_count].add(plan_.log, element, dy); });
    });
  }

  __device__ void write(int chunk, const Lines& lines) const {
    for_each_slot(chunk, [&](int slot, Index offset) {
      WorkedPack<T, lanes> results;
      const auto compute = [&](bool log) {
        for_each_lane(slot, [&](int lane, Real element, Real dy) {
          results[lane] = lines[lane % line_count].result(log, element, dy);
        });
      };
      plan_.log ? compute(true) : compute(false);  // one branch, and not one for each lane
      store_rounded<lanes>(output() + offset, results);
    });
  }

  __device__ void add_edges(Lines& lines) const {
    for (const auto& [offset, element, dy] : edges_) {
      if (offset < 0) continue;
      lines[0].raise_top(Real(element));
      lines[0].add(plan_.log, Real(element), Real(dy));
    }
  }

  __device__ void write_edges(const Lines& lines) const {
    for (const auto& [offset, element, dy] : edges_) {
      if (offset >= 0) output()[offset] = T(lines[0].result(plan_.log, Real(element), Real(dy)));
    }
  }

 private:
  static constexpr int input_count = backward ? 2 : 1;

  /// An element outside the line's packs.
  struct Edge {
    int offset = -1;  ///< if there is one
    T element;
    T dy;
  };

  __device__ const T* input(int which) const { return static_cast<const T*>(plan_.inputs[which]); }
  __device__ T* output() const { return static_cast<T*>(plan_.to); }

  __device__ void load_edge(Edge& edge, int offset) const {
    edge = {offset, __ldg(input(0) + offset), backward ? __ldg(input(1) + offset) : T{}};
  }

  template <class Visit>
  __device__ void for_each_slot(int chunk, Visit visit) const {
    const int filled = steps_ - chunk * slots;
    Index offset = first_ + chunk * slots * jump_;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot, offset += jump_) {
      if (slot >= filled) break;
      visit(slot, offset);
    }
  }

  template <class Visit>
  __device__ void for_each_lane(int slot, Visit visit) const {
    const auto elements = widened<T, lanes>(held_[slot][0]);
    const auto dy = widened<T, lanes>(held_[slot][input_count - 1]);
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) visit(lane, elements[lane], dy[lane]);
  }

  const SoftmaxPlan& plan_;
  Index first_;  ///< the offset of the first step
  Index jump_;   ///< to the next
  int steps_;    ///< not positive if it has none
  Raw<T, lanes> held_[slots][input_count];
  Edge edges_[2];  ///< before the packs, and after them
};

#if __CUDA_ARCH__ >= 800
constexpr int short_row_blocks = 6;
#else
constexpr int short_row_blocks = resident_blocks;  // all that Turing has threads for
#endif

/// A pack of lines needs more registers, and f64's exponential more again.
template <class T, Packing packing, bool short_rows>
constexpr int softmax_blocks =
    short_rows ? short_row_blocks : resident_blocks - (sizeof(T) == 8 ? 2 : int{packing == Packing::across});

/// The same plan, with what has_short_rows implies written where the compiler can see it.
__device__ SoftmaxPlan for_short_rows(SoftmaxPlan plan) {
  plan.phase = Phase::whole;
  plan.stride = 1;
  plan.items_per_slab = plan.parts = Divisor{};
  plan.neighbour_shift = 0;
  __builtin_assume(1 << plan.team_shift <= warp_threads);
  return plan;
}

template <class T, bool backward, Packing packing, bool short_rows = false>
__global__ void __launch_bounds__(block_threads, softmax_blocks<T, packing, short_rows>)
    softmax_lines(const __grid_constant__ SoftmaxPlan given) {
  const SoftmaxPlan& plan = short_rows ? for_short_rows(given) : given;
  using Work = Share<T, backward, packing, short_rows>;
  const typename Work::Team team{plan};
  Work share{plan, team};
  typename Work::Lines lines = team.empty();

  // It sums backwards and writes forwards. So the chunk that stays in registers is a full one, and of the others, those
  // read last are read again first.
  const bool sums = plan.phase != Phase::write;
#pragma unroll 1
  for (int chunk = sums ? share.last_chunk() : 0; chunk >= 0; --chunk) {
    share.load(chunk);
    if (sums) share.add(chunk, lines);
  }
  if (sums) {
    share.add_edges(lines);
    team.merge_members(lines);
  }
  if (plan.phase == Phase::sum) return team.save(lines);
  if (team.parts() > 1) team.merge_parts(lines);

  for (auto& line : lines) line.close(plan.log);
  share.write_edges(lines);
#pragma unroll 1
  for (int chunk = 0; chunk <= share.last_chunk(); ++chunk) {
    if (chunk > 0) share.load(chunk);
    share.write(chunk, lines);
  }
  if (team.parts() > 1) team.leave();
}

template <class T, bool backward>
auto* kernel_for(const SoftmaxPlan& plan) {
  const bool along = plan.packing == Packing::along;
  if constexpr (!backward && sizeof(T) < 8) {
    if (plan.has_short_rows())
      return along ? softmax_lines<T, false, Packing::along, true> : softmax_lines<T, false, Packing::none, true>;
  }
  if (plan.packing == Packing::across) return softmax_lines<T, backward, Packing::across>;
  return along ? softmax_lines<T, backward, Packing::along> : softmax_lines<T, backward, Packing::none>;
}

cudaError_t start_in_clusters(void (*kernel)(SoftmaxPlan), const SoftmaxPlan& plan, cudaStream_t stream) {
  cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {static_cast<unsigned>(plan.parts.value()), 1, 1};
  const cudaLaunchConfig_t config{static_cast<unsigned>(plan.blocks()), block_threads, 0, stream, &cluster, 1};
  return cudaLaunchKernelEx(&config, kernel, plan);
}

}  // namespace

cudaError_t softmax_has_clusters(bool* answer) {
  cudaFuncAttributes attributes{};
  const cudaError_t status = cudaFuncGetAttributes(&attributes, softmax_lines<float, false, Packing::along>);
  *answer = attributes.ptxVersion >= 90;
  return status;
}

cudaError_t start_kernel(const SoftmaxPlan& plan, cudaStream_t stream) {
  return with_floating_type(plan.type, [&]<class T>(T) {
    auto* const kernel = plan.backward ? kernel_for<T, true>(plan) : kernel_for<T, false>(plan);
    if (plan.phase == Phase::whole && plan.parts.value() > 1) return start_in_clusters(kernel, plan, stream);
    const cudaError_t status = start(kernel, plan.blocks(), plan, stream);
    if (status != cudaSuccess || plan.phase == Phase::whole) return status;
    SoftmaxPlan second = plan;
    second.phase = Phase::write;
    return start(kernel, plan.blocks(), second, stream);
  });
}

}  // namespace tidemark::ops
