#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "inject/tracker/driver_call.hpp"

// Reads addresses that may have no memory behind them. Nothing here raises a signal or changes errno.
namespace tidemark::inject {

/// Whether the CPU can read there. Device memory has addresses in the process too, but they allow no access.
bool is_host_memory(Address address) noexcept;

/// Returns how many bytes could be read.
std::size_t read_host_memory(Address address, std::span<std::byte> into) noexcept;

/// A hash of a few samples of the range, which has at least a page. Nothing if it cannot be read.
std::optional<std::uint64_t> fingerprint(Address address, std::size_t bytes) noexcept;

}  // namespace tidemark::inject
