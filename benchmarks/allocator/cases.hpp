#pragma once

#include <array>
#include <cstddef>

#include <benchmark/benchmark.h>

#include "contender.hpp"
#include "tools/replay/trace.hpp"

// Each case starts from a new allocator, times itself, and gives its figures as counters.
namespace tidemark::bench {

/// Three passes to warm up, then one for each iteration. Gives ns_per_event; cold_ms and reserved_over_live for an
/// allocator that grows; and for Tidemark third_pass_driver_calls.
void replay_trace(benchmark::State& state, const MakeContender& make, const replay::Trace& trace);

/// The same passes through Tidemark's interfaces, which take turns. Gives the median ns per event under each name.
void replay_through_interfaces(benchmark::State& state, const replay::Trace& trace);

/// The limits that are tried, in percent of peak live.
inline constexpr std::array limit_steps{101, 102, 103, 105, 108, 112, 120, 150};

/// Gives limit_percent, the first of those steps in which two passes complete.
void find_least_limit(benchmark::State& state, const MakeContender& make, const replay::Trace& trace);

/// A cold pass under a limit, and then one for each iteration. Gives cold_ms and pass_ms, and for Tidemark
/// remapped_pages over them all.
void replay_under_limit(benchmark::State& state, const MakeContender& make, const replay::Trace& trace, int percent);

/// Tidemark while it records to a temporary file, with no stacks: passes without a pause, for more events than the
/// recorder's queues hold, and then one for each iteration. Gives ns_per_event and dropped_events.
void replay_recorded(benchmark::State& state, const replay::Trace& trace);

/// replay_trace on 20,000 blocks of 512 bytes to 1 MiB, each on a random one of as many streams as the argument. 2,000
/// are live, and a random one is freed.
void among_streams(benchmark::State& state, const MakeContender& make);

/// As many threads as the argument allocate and free 4 KiB, each on a stream of its own. Gives ns_per_pair, for all
/// threads together.
void small_pairs(benchmark::State& state, const MakeContender& make);

/// The same through each of Tidemark's interfaces, under its name.
void small_pairs_through_interfaces(benchmark::State& state);

/// Tidemark on the host device, with as many holes as the argument, of `smallest` bytes and `sizes` - 1 further sizes
/// in steps of 512. Gives ns_per_event.
void among_holes(benchmark::State& state, std::size_t smallest, std::size_t sizes);

}  // namespace tidemark::bench
