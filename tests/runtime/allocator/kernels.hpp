#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

namespace tidemark::test {

/// Keeps the stream busy.
void launch_delay(unsigned microseconds, cudaStream_t stream);
/// Fills whole words with values that depend on the seed and the position.
void launch_write_pattern(void* block, std::size_t bytes, std::uint32_t seed, cudaStream_t stream);
/// Adds the number of words that differ from that pattern to `mismatches`.
void launch_check_pattern(const void* block, std::size_t bytes, std::uint32_t seed, unsigned long long* mismatches,
                          cudaStream_t stream);

}  // namespace tidemark::test
