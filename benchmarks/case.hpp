#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <string>
#include <utility>

#include <benchmark/benchmark.h>

namespace tidemark::bench {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>{Clock::now() - start}.count();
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

}  // namespace tidemark::bench
