#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include <benchmark/benchmark.h>

#include "tidemark/access.hpp"

#include "case.hpp"

// Each case measures Tidemark and a baseline on the first GPU, and gives the counters `tidemark` and `baseline`.
namespace tidemark::bench {

/// 256 MiB through an access, against a pinned cudaMemcpyAsync. In bytes a second.
void upload(benchmark::State& state);
void download(benchmark::State& state);
/// Writing all of twice the limit, against pinned copies both ways at once. In bytes a second, up plus down.
void cycle(benchmark::State& state);

/// An access to a current buffer, against the launch of an empty kernel. In seconds. It gives `driver_calls` too.
void current_access(benchmark::State& state, Intent intent);
/// An allocation from a workspace, against a warm call of the allocator. In seconds.
void workspace_allocation(benchmark::State& state);

/// Measures once, and returns the figure.
using Trial = std::function<double()>;

/// Runs both once to warm up and once in each iteration, taking turns to go first. The counters are the medians.
inline void contest(benchmark::State& state, const Trial& tidemark, const Trial& baseline) {
  tidemark();
  baseline();
  std::vector<double> ours;
  std::vector<double> theirs;
  for ([[maybe_unused]] auto iteration : state) {
    const Clock::time_point start = Clock::now();
    const bool ours_first = ours.size() % 2 == 0;
    if (ours_first) ours.push_back(tidemark());
    theirs.push_back(baseline());
    if (!ours_first) ours.push_back(tidemark());
    state.SetIterationTime(seconds_since(start));
  }
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  state.counters["tidemark"] = ours[ours.size() / 2];
  state.counters["baseline"] = theirs[theirs.size() / 2];
}

}  // namespace tidemark::bench
