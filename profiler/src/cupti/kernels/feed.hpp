#pragma once

#include <cstdint>
#include <span>

#include "cupti/kernels/records.hpp"

// The kernel tracer's interface to CUPTI. One thread calls these functions at a time, and they throw SystemError.
namespace tidemark::kernels::feed {

/// These may run on any thread. The first two must not call the feed.
struct Callbacks {
  void (*launching)(Correlation) noexcept;       ///< on the thread that launches, inside the driver
  void (*ran)(std::span<const ActivityRecord>);  ///< the texts last until it returns
  void (*preempted)() noexcept;                  ///< the program's own profiler is waiting for a `stop` and a `release`
  void (*exiting)();                             ///< perhaps more than once, before CUPTI and the driver shut down
};

/// Returns false, after a diagnostic, if CUPTI is unavailable.
bool open(const Callbacks& callbacks);
/// Acquires CUPTI's activity API and starts tracing. Returns false if the program's own profiler has the API.
bool try_start();
/// Stops tracing new work. Records of work that was launched earlier are still delivered.
void stop();

/// Gives the activity API back, after a stop and a forced flush.
void release();

/// Delivers the buffers whose work has all finished, or with `force` all buffers. Returns whether CUPTI has none left.
bool flush(bool force);
/// How many records have been lost for lack of room since the last call.
std::uint64_t take_dropped();

}  // namespace tidemark::kernels::feed
