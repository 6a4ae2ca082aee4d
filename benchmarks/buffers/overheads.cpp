// The cases that cost only host time.

#include <cstdint>
#include <tuple>

#include "tidemark/call_stats.hpp"
#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/workspace.hpp"

#include "buffers/cases.hpp"
#include "buffers/kernels.hpp"
#include "plain_cuda.hpp"

namespace tidemark::bench {
namespace {

template <class Action>
double seconds_each(int times, Action action) {
  const Clock::time_point start = Clock::now();
  for (int time = 0; time < times; ++time) action();
  return seconds_since(start) / times;
}

}  // namespace

void current_access(benchmark::State& state, bool writes) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  const auto buffer = runtime.buffer<float>(1024, {.zeroed = true});
  std::ignore = buffer.write(stream);

  const auto accesses = [&] {
    constexpr int times = 100'000;
    if (!writes) return seconds_each(times, [&] { benchmark::DoNotOptimize(buffer.read(stream).data()); });
    return seconds_each(times, [&] { benchmark::DoNotOptimize(buffer.write(stream).data()); });
  };
  const CudaStream plain = make_cuda_stream();
  const auto launches = [&] {
    // Few enough that the queue never fills, so no launch waits for the GPU.
    const double seconds = seconds_each(500, [&] { launch_empty(plain.get()); });
    check(cudaGetLastError());
    check(cudaStreamSynchronize(plain.get()));
    return seconds;
  };

  const std::uint64_t before = calls_on_this_thread(CallKind::driver);
  contest(state, accesses, launches);
  state.counters["driver_calls"] = static_cast<double>(calls_on_this_thread(CallKind::driver) - before);
}

void workspace_allocation(benchmark::State& state) {
  constexpr std::size_t bytes = 4_KiB;
  constexpr int per_scope = 100;
  constexpr int scopes = 1000;
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "benchmark"};

  const auto one_scope = [&] {
    const WorkspaceScope scope = workspace.enter(stream);
    for (int block = 0; block < per_scope; ++block) benchmark::DoNotOptimize(scope.allocate(bytes));
  };
  // The allocator at its fastest: one block that never leaves the stream's cache.
  const auto one_pair = [&] { runtime.free_raw(runtime.allocate_raw(bytes, stream)); };
  contest(
      state, [&] { return seconds_each(scopes, one_scope) / per_scope; },
      [&] { return seconds_each(scopes * per_scope, one_pair) / 2; });
}

}  // namespace tidemark::bench
