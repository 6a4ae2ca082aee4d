#pragma once

#include "inject/driver/driver_library.hpp"

namespace tidemark::inject {

/// Tracks the driver's calls from now until the process exits. Call it once, before there is any context. Throws
/// SystemError, as it does where code cannot be changed.
void watch_driver(const DriverLibrary& driver);

}  // namespace tidemark::inject
