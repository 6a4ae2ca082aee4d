#pragma once

#include <cstddef>
#include <cstdint>

/// Reads the bytes as a trace. It aborts, or lets an exception out, unless they are either refused in plain text or
/// give a trace that is safe to play.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);  // NOLINT(*-identifier-naming)

namespace tidemark::test {

/// How many traces it has accepted, which shows that a run got past the checks.
std::size_t accepted_traces();

}  // namespace tidemark::test
