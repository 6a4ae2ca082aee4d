#pragma once

#include "cupti/client.hpp"

namespace tidemark::inject {

/// Keeps a ledger of the driver's calls from now until the process ends. Call it once. Throws SystemError.
void watch_driver(cupti::Client& client);

}  // namespace tidemark::inject
