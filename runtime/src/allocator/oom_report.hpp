#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/policy.hpp"
#include "allocator/pool_state.hpp"

namespace tidemark::detail {

/// What a request ran out of.
enum class Shortage : std::uint8_t { limit, device_memory, addresses };

/// Says why `request` could not be met: the cause, where the memory is, and who owns it. It needs the pool's lock.
std::string explain_oom(const PoolState& state, const Policy& policy, const AllocationInfo& request, Shortage shortage);
/// Only the rows that say where the memory is and who owns it, each after a newline.
std::string explain_usage(const PoolState& state);
/// One such row.
std::string report_row(std::string_view name, std::string_view value);

}  // namespace tidemark::detail
