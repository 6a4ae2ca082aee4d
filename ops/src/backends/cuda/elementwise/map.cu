// One kernel for each type does every op. It chooses between them once, after its loads and before its stores.

#include "backends/cuda/elementwise/plan.hpp"
#include "backends/cuda/kernels/kernel.cuh"
#include "backends/cuda/kernels/numbers.cuh"

namespace tidemark::ops {
namespace {

/// Two packs of each input keep memory busy, and every further one would be compiled for every op.
template <int lanes>
constexpr int steps_with = lanes == 1 ? steps_per_thread : 2;

template <class T, int lanes>
__global__ void __launch_bounds__(block_threads, resident_blocks) map_elements(const __grid_constant__ Mapping plan) {
  constexpr int steps = steps_with<lanes>;
  using Elements = Raw<T, lanes>;

  const Formula& formula = plan.formula;
  const auto places = places_of_thread<steps>(plan.nest);

  // Each choice is made once for an input, and not for each element.
  Elements loaded[2][steps] = {};
  const auto elements = [&](int input) { return static_cast<const T*>(plan.inputs[input]); };
  const auto repeats = [&](int input) { return lanes > 1 && plan.nest.loops[0].strides[1 + input] == 0; };
#pragma unroll
  for (int input = 0; input < 2; ++input) {
    if (elements(input) == nullptr || repeats(input)) continue;
#pragma unroll
    for (int i = 0; i < steps; ++i)
      loaded[input][i] = *reinterpret_cast<const Elements*>(elements(input) + places[i][1 + input]);
  }

  WorkedPack<T, lanes> values[2][steps];
#pragma unroll
  for (int input = 0; input < 2; ++input) {
    if (elements(input) == nullptr) {
      for (auto& pack : values[input]) pack.fill(Worked<T>(formula.number));
    } else if (repeats(input)) {
      for (int i = 0; i < steps; ++i) values[input][i].fill(Worked<T>(elements(input)[places[i][1 + input]]));
    } else {
      for (int i = 0; i < steps; ++i) values[input][i] = widened<T, lanes>(loaded[input][i]);
    }
  }
  if (formula.alpha_a != 1 || formula.alpha_b != 1) {
    for (int i = 0; i < steps; ++i) {
      for (Worked<T>& value : values[0][i]) value = scaled(value, formula.alpha_a);
      for (Worked<T>& value : values[1][i]) value = scaled(value, formula.alpha_b);
    }
  }

  with_function<Worked<T>>(formula, [&](auto function) {
#pragma unroll
    for (int i = 0; i < steps; ++i) {
#pragma unroll
      for (int lane = 0; lane < lanes; ++lane) values[0][i][lane] = function(values[0][i][lane], values[1][i][lane]);
    }
  });

  const auto target = [&](int i) { return static_cast<T*>(plan.to) + places[i][0]; };
  const auto has_step = [&](int i) { return step_of_thread(i, steps) < plan.nest.size; };
  if (formula.beta != 0) {
#pragma unroll
    for (int i = 0; i < steps; ++i) {
      const auto old = widened<T, lanes>(has_step(i) ? *reinterpret_cast<const Elements*>(target(i)) : Elements{});
      for (int lane = 0; lane < lanes; ++lane) values[0][i][lane] += scaled(old[lane], formula.beta);
    }
  }
#pragma unroll
  for (int i = 0; i < steps; ++i) {
    if (has_step(i)) store_rounded<lanes>(target(i), values[0][i]);
  }
}

template <class T, int lanes>
cudaError_t start_map(const Mapping& mapping, cudaStream_t stream) {
  return start(map_elements<T, lanes>, blocks_for(mapping.nest.size, steps_with<lanes>), mapping, stream);
}

}  // namespace

cudaError_t start_kernel(const Mapping& mapping, cudaStream_t stream) {
  return with_number_type(mapping.type, [&]<class T>(T) {
    return mapping.packed ? start_map<T, pack_lanes<T>>(mapping, stream) : start_map<T, 1>(mapping, stream);
  });
}

}  // namespace tidemark::ops
