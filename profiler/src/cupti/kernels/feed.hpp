#pragma once

#include <cstdint>
#include <span>

#include "cupti/kernels/records.hpp"

// The seam to CUPTI. One thread calls these at a time, and they throw SystemError.
namespace tidemark::kernels::feed {

/// They may run on any thread. The first two never call the feed.
struct Callbacks {
  void (*launching)(Correlation) noexcept;       ///< on the thread that launches, inside the driver
  void (*ran)(std::span<const ActivityRecord>);  ///< the texts last until it returns
  void (*preempted)() noexcept;                  ///< the program's own profiler is waiting for a `stop` and a `release`
  void (*exiting)();                             ///< perhaps more than once, before CUPTI and the driver shut down
};

/// False if there is no CUPTI to be had, which a diagnostic has said.
bool open(const Callbacks& callbacks);
/// Takes CUPTI's activity API and traces. False if the program's own profiler has it.
bool try_start();
/// No further work is traced. What was launched earlier still comes.
void stop();

/// Gives the activity API back, after a stop and a forced flush.
void release();

/// Passes on the buffers whose work is all finished, or with `force` all of them. Returns whether CUPTI has none left.
bool flush(bool force);
/// How many records have been lost for lack of room since the last call.
std::uint64_t take_dropped();

}  // namespace tidemark::kernels::feed
