#pragma once

#include <cstddef>
#include <string>

#include "allocator/policy.hpp"
#include "allocator/stock.hpp"

namespace tidemark::detail {

/// Says why `request` could not be met: the cause, where the memory is, and who owns it. `refused` is whether the
/// driver had no more to give. It needs the pool's lock.
std::string explain_oom(const Stock& stock, const Policy& policy, const Tenant& request, bool refused);

}  // namespace tidemark::detail
