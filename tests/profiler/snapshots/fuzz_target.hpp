#pragma once

#include <cstddef>
#include <cstdint>

/// Reads the bytes as a PyTorch snapshot. It aborts, or lets an exception out, unless they are either refused in plain
/// text or give a whole recording, whose export can be read in turn.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);  // NOLINT(*-identifier-naming)

namespace tidemark::test {

/// How many snapshots it has accepted, which shows that a run got past the checks.
std::size_t accepted_snapshots();

}  // namespace tidemark::test
