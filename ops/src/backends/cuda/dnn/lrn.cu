// A thread for each element. The windows overlap, so most loads are served by the cache.

#include "backends/cuda/dnn/lrn.hpp"
#include "backends/cuda/kernels/numbers.cuh"

namespace tidemark::ops {
namespace {

template <class T>
struct StridedLine {
  __device__ Worked<T> operator[](int i) const { return Worked<T>(__ldg(first + i * stride)); }

  const T* first;
  int stride;
};

template <class T>
__global__ void __launch_bounds__(block_threads) normalise_locally(const __grid_constant__ LrnPlan plan) {
  if (step_of_thread(0, 1) >= plan.size) return;
  const auto element = static_cast<int>(step_of_thread(0, 1));
  const auto length = static_cast<int>(plan.length.value());
  const auto stride = static_cast<int>(plan.stride.value());
  const int row = plan.stride.quotient(element);
  const int i = row - plan.length.quotient(row) * length;
  const auto line = [&](const void* data) {
    return StridedLine<T>{static_cast<const T*>(data) + (element - i * stride), stride};
  };
  static_cast<T*>(plan.to)[element] =
      T(plan.dy == nullptr ? plan.formula.result(line(plan.x), i, length)
                           : plan.formula.gradient(line(plan.x), line(plan.y), line(plan.dy), i, length));
}

}  // namespace

cudaError_t start_kernel(const LrnPlan& plan, cudaStream_t stream) {
  return with_floating_type(
      plan.type, [&]<class T>(T) { return start(normalise_locally<T>, blocks_for(plan.size, 1), plan, stream); });
}

}  // namespace tidemark::ops
