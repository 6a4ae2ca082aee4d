#pragma once

#include <cstddef>
#include <cstdint>

/// Reads the bytes as a record, both as they are and with their trailer repaired. It aborts, or lets an exception out,
/// unless each is either refused with InvalidInput or gives a buffer that can be used and written again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);  // NOLINT(*-identifier-naming)

namespace tidemark::test {

/// How many records it has accepted, which shows that a run got past the checks.
std::size_t accepted_records();

}  // namespace tidemark::test
