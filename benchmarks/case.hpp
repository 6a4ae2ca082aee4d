#pragma once

#include <algorithm>
#include <chrono>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

namespace tidemark::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>{Clock::now() - start}.count();
}

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// Registers a case that times itself. One that throws is reported as an error, and the others still run.
inline auto* add_case(const std::string& name, int iterations, std::function<void(benchmark::State&)> body) {
  const auto guarded = [body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
    }
  };
  // A fixed count, because searching for one would warm up a new allocator at every try.
  return benchmark::RegisterBenchmark(name, guarded)
      ->Iterations(iterations)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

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
  state.counters["tidemark"] = median(std::move(ours));
  state.counters["baseline"] = median(std::move(theirs));
}

}  // namespace tidemark::bench
