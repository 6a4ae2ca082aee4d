#pragma once

#include <cstdint>
#include <optional>

#include "tidemark/call_line.hpp"

// A CallScope's line of JSON. The lines of a thread end in the reverse of the order in which they began.
namespace tidemark {

/// For the call with that index. Null if there is no log after all.
[[gnu::cold]] CallLine* begin_line(std::uint32_t index) noexcept;

/// Writes the line and destroys it. Its stack starts at the return address `caller`.
[[gnu::cold]] void end_line(CallLine* line, std::optional<std::uint64_t> nanoseconds, bool failed,
                            const void* caller) noexcept;

}  // namespace tidemark
