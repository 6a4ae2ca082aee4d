#pragma once

#include <vector>

#include <cupti.h>

// Keeps `open_captures` up to date, so that the allocator breaks no capture, whichever library has begun it.
namespace tidemark::inject {

/// The driver's calls that can begin or end a capture.
std::vector<CUpti_CallbackId> capture_calls();
/// For the entry to one of those, and the exit from it. It ignores any other call.
void on_capture_call(CUpti_CallbackId id, const CUpti_CallbackData& data);

}  // namespace tidemark::inject
