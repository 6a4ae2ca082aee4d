#pragma once

#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

namespace tidemark::bench {

/// One thread that does nothing.
void launch_empty(cudaStream_t stream);
/// Adds 1 to every word.
void launch_increment(std::uint32_t* words, std::size_t count, cudaStream_t stream);

}  // namespace tidemark::bench
