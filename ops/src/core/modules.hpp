#pragma once

#include <memory>

#include "backends/interface/provider.hpp"

namespace tidemark::ops {

/// Loads the provider for the queue's device from a module beside this library, which is never unloaded. Throws
/// SystemError, with the loader's reason, if the module or a library that it needs is missing.
std::unique_ptr<Provider> load_provider(Queue& queue);

}  // namespace tidemark::ops
