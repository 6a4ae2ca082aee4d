#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include <cupti.h>

// What the fake CUPTI's callback API offers its activity API.
namespace tidemark::test {

/// Starts this copy of CUPTI, if it has not started. False if the fake driver serves another copy.
bool attach_cupti();
std::size_t count_enabled_callbacks();
/// Does the work of a driver call between its two callbacks. Returns whether anybody was listening for it.
bool report_call(CUpti_CallbackId id, const void* parameters, CUresult result, std::uint32_t correlation,
                 const std::function<void()>& work);

}  // namespace tidemark::test
