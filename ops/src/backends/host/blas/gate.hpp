#pragma once

#include <shared_mutex>

// OpenBLAS stops its threads at a fork and at exit, and hangs if a call is using them. Tidemark calls OpenBLAS on the
// streams' threads, which the program cannot see. So a fork and the exit wait here for the calls in progress.
namespace tidemark::ops {

/// Takes a lock that delays a fork and the exit. The result owns no lock once OpenBLAS is about to be unloaded.
std::shared_lock<std::shared_mutex> enter_openblas();

/// Runs `call`, unless the process is so far into its exit that OpenBLAS has gone.
void with_openblas(auto call) {
  if (const auto entered = enter_openblas()) call();
}

}  // namespace tidemark::ops
