#pragma once

#include "cupti/client.hpp"

namespace tidemark::inject {

/// Tracks the driver's calls from now until the process exits. Call it once. Throws SystemError.
void watch_driver(cupti::Client& client);

}  // namespace tidemark::inject
