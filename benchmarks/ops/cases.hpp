#pragma once

#include <functional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "tidemark/cuda.hpp"
#include "tidemark/ops/tensor.hpp"

#include "case.hpp"
#include "plain_cuda.hpp"

// Each case measures Tidemark and a baseline on one stream, and gives the counters `tidemark` and `baseline`.
namespace tidemark::bench {

/// An op against a device-to-device copy of 1 GiB, in bytes read and written a second. It gives those `bytes` too.
///
/// The name says what to do, here and in pytorch_ops.py: OP/TYPE/EXTENTS/AXES, as in sum/f32/16384x16384/1. OP is a
/// reduction along AXES; or `permute`, a dense copy with those axes; or, with no AXES, `add`, `exp` or `to_bf16`.
void bandwidth(benchmark::State& state, const std::string& name, const Stream& stream);
std::vector<std::string> usual_bandwidth_cases();

/// An op against the bare library calls under it, in seconds a call. It gives the `driver_allocations` once warm too.
struct LibraryCase {
  const char* name;
  int trials;
  void (*run)(benchmark::State& state, const Stream& stream);
};
std::vector<LibraryCase> library_cases();

/// One block of random values, over and over.
ops::Tensor random_tensor(ElementType type, const ops::Dims& extents, const Stream& stream);

/// Between two events on the stream. One call comes before them, so the GPU is busy while the next are queued.
inline double seconds_per_call(const Stream& stream, const std::function<void()>& call, int calls = 8) {
  const CudaEvent start = make_cuda_event();
  const CudaEvent stop = make_cuda_event();
  call();
  check(cudaEventRecord(start.get(), native(stream)));
  for (int i = 0; i < calls; ++i) call();
  check(cudaEventRecord(stop.get(), native(stream)));
  check(cudaEventSynchronize(stop.get()));
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
  return milliseconds * 1e-3 / calls;
}

}  // namespace tidemark::bench
