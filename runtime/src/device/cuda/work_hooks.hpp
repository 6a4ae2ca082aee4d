#pragma once

#include "device/cuda/exported_memory.hpp"
#include "device/gate/work_gate.hpp"

// Follows the whole process's calls of the driver, whichever library makes them, by redirecting the driver's exported
// functions. The driver must be loaded. Thread-safe.
//
// CUDA has no way of its own to pause a context. cuCtxWaitEvent holds later work and cuCtxRecordEvent captures earlier
// work, but a launch between the two escapes both; and in the other order, the event waits for the hold to end.
namespace tidemark::cuda {

/// The gate of every context in the process.
detail::WorkGate& work_gate();
/// From now on, every call that queues work on device memory passes through that gate. Throws SystemError where code
/// cannot be changed.
void follow_work();

ExportedMemory& exported_memory();
/// From now on, that knows of the calls that let a network card or another process reach memory. False where code
/// cannot be changed.
bool follow_exports() noexcept;

}  // namespace tidemark::cuda
