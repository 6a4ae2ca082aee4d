#include "runtime/allocator/kernels.hpp"

namespace tidemark::test {
namespace {

constexpr unsigned grid = 64;
constexpr unsigned threads = 256;

__device__ std::uint32_t pattern(std::size_t word, std::uint32_t seed) {
  return static_cast<std::uint32_t>(word) * 2654435761U + seed;
}

__global__ void delay(unsigned microseconds) {
  const auto now = [] {
    std::uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
  };
  for (const std::uint64_t end = now() + 1000ULL * microseconds; now() < end;) __nanosleep(1000);
}

__global__ void write_pattern(std::uint32_t* block, std::size_t words, std::uint32_t seed) {
  for (std::size_t word = blockIdx.x * threads + threadIdx.x; word < words; word += grid * threads) {
    block[word] = pattern(word, seed);
  }
}

__global__ void check_pattern(const std::uint32_t* block, std::size_t words, std::uint32_t seed,
                              unsigned long long* mismatches) {
  unsigned long long found = 0;
  for (std::size_t word = blockIdx.x * threads + threadIdx.x; word < words; word += grid * threads) {
    found += block[word] != pattern(word, seed);
  }
  if (found != 0) atomicAdd(mismatches, found);
}

}  // namespace

void launch_delay(unsigned microseconds, cudaStream_t stream) { delay<<<1, 1, 0, stream>>>(microseconds); }

void launch_write_pattern(void* block, std::size_t bytes, std::uint32_t seed, cudaStream_t stream) {
  write_pattern<<<grid, threads, 0, stream>>>(static_cast<std::uint32_t*>(block), bytes / 4, seed);
}

void launch_check_pattern(const void* block, std::size_t bytes, std::uint32_t seed, unsigned long long* mismatches,
                          cudaStream_t stream) {
  check_pattern<<<grid, threads, 0, stream>>>(static_cast<const std::uint32_t*>(block), bytes / 4, seed, mismatches);
}

}  // namespace tidemark::test
