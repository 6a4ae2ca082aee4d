#pragma once

#include <benchmark/benchmark.h>

#include "case.hpp"

// Each case measures Tidemark and a baseline on the first GPU, and gives the counters `tidemark` and `baseline`.
namespace tidemark::bench {

/// 256 MiB through an access, against a pinned cudaMemcpyAsync. In bytes a second.
void upload(benchmark::State& state);
void download(benchmark::State& state);
/// Writing all of twice the limit, against pinned copies both ways at once. In bytes a second, up plus down.
void cycle(benchmark::State& state);

/// An access to a current buffer, against the launch of an empty kernel. In seconds. It gives `driver_calls` too.
void current_access(benchmark::State& state, bool writes);
/// An allocation from a workspace, against a warm call of the allocator. In seconds.
void workspace_allocation(benchmark::State& state);

}  // namespace tidemark::bench
