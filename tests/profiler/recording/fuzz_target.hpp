#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(*-identifier-naming)
extern "C" {

/// Reads the bytes as a recording and asks everything of it. It aborts, or lets an exception out, unless all damage is
/// refused with InvalidInput and all that is left adds up.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

/// Mostly changes one chunk's fields or events and seals it again, so that the change gets past zstd and the checksums.
std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size, unsigned seed);

/// Changes some bytes. libFuzzer has one, and so has the test that runs without it.
std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);
}
// NOLINTEND(*-identifier-naming)

namespace tidemark::test {

/// How many chunks the decoder or the model has refused, which shows that a run got past the checksums.
std::size_t refused_chunks();

}  // namespace tidemark::test
