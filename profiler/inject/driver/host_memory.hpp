#pragma once

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// Whether the CPU can read there. Device memory has addresses in the process too, but they allow no access.
bool is_host_memory(Address address) noexcept;

}  // namespace tidemark::inject
