#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tidemark::inject {

/// How many of these return addresses, the innermost first, lie in a statically linked CUDA runtime that has called the
/// driver. It needs no symbols, so a stripped program's call sites are told apart too. It takes tens of microseconds.
std::size_t static_runtime_frames(std::span<const std::uint64_t> returns);

}  // namespace tidemark::inject
