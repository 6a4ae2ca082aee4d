#pragma once

#include <cstddef>

#include <benchmark/benchmark.h>

#include "contender.hpp"
#include "tools/replay/trace.hpp"

// Each case starts from a new allocator, times itself, and gives its figures as counters.
namespace tidemark::bench {

/// Three passes to warm up, then one for each iteration. Gives ns_per_event, cold_ms, reserved_over_live, and for
/// Tidemark third_pass_driver_calls.
void replay_trace(benchmark::State& state, const MakeContender& make, const replay::Trace& trace);

/// Tidemark under a limit of 1.02 × peak live + 32 MiB: a cold pass, then one for each iteration. Gives cold_ms,
/// pass_ms, and remapped_pages over them all.
void replay_under_limit(benchmark::State& state, const replay::Trace& trace);

/// A peer in the least memory that it needs, which is found in steps. Counters: limit_over_live, and pass_ms after a
/// first pass.
void replay_in_least_memory(benchmark::State& state, const MakeContender& make, const replay::Trace& trace);

/// Tidemark while it records to a temporary file, with no stacks: passes without a pause, for more events than the
/// recorder's queues hold, and then one for each iteration. Gives ns_per_event and dropped_events.
void replay_recorded(benchmark::State& state, const replay::Trace& trace);

/// As many threads as the argument allocate and free 4 KiB, each on a stream of its own. Gives pairs_per_second.
void small_pairs(benchmark::State& state, const MakeContender& make);

/// Tidemark on the host device, with as many holes as the argument, of `smallest` bytes and `sizes` - 1 further sizes
/// in steps of 512. Gives ns_per_event.
void among_holes(benchmark::State& state, std::size_t smallest, std::size_t sizes);

}  // namespace tidemark::bench
