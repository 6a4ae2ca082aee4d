#include "buffers/kernels.hpp"

namespace tidemark::bench {
namespace {

constexpr unsigned grid = 2048;
constexpr unsigned threads = 256;

__global__ void empty() {}

__global__ void increment(std::uint32_t* words, std::size_t count) {
  for (std::size_t word = blockIdx.x * threads + threadIdx.x; word < count; word += grid * threads) ++words[word];
}

}  // namespace

void launch_empty(cudaStream_t stream) { empty<<<1, 1, 0, stream>>>(); }

void launch_increment(std::uint32_t* words, std::size_t count, cudaStream_t stream) {
  increment<<<grid, threads, 0, stream>>>(words, count);
}

}  // namespace tidemark::bench
