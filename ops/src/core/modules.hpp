#pragma once

#include <memory>

#include "backends/interface/provider.hpp"

namespace tidemark::ops {

/// The provider for the queue's device. Its module lies beside this library, and stays loaded for good.
/// Throws SystemError, with the loader's reason, if that or a library which it needs is missing.
std::unique_ptr<Provider> load_provider(Queue& queue);

}  // namespace tidemark::ops
