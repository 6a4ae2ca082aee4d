// Works through twice as much data as the device may hold. There is not one copy, event or wait in it: buffers spill
// and return by themselves, and prefetching keeps the transfers ahead of the work.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <iostream>
#include <numeric>
#include <vector>

#include "tidemark/runtime.hpp"

using namespace tidemark::literals;
using Chunk = tidemark::Buffer<std::uint32_t>;

namespace {

constexpr std::size_t limit = 32_MiB;
constexpr std::size_t chunk_size = 4_MiB / sizeof(std::uint32_t);
constexpr std::size_t chunk_count = 2 * limit / 4_MiB;
constexpr std::size_t half = chunk_size / 2;
constexpr int sweeps = 3;

/// Swaps the halves of a chunk. Device copies stand in for a kernel, so that this runs on any device.
void swap_halves(tidemark::Runtime& runtime, const Chunk& chunk, const tidemark::Stream& stream) {
  const auto values = chunk.write(stream);
  const tidemark::Allocation scratch = runtime.allocate(values.size_bytes() / 2, stream, "scratch");
  runtime.device().copy(scratch.data(), values.data(), scratch.size(), stream.handle());
  runtime.device().copy(values.data(), values.data() + half, scratch.size(), stream.handle());
  runtime.device().copy(values.data() + half, scratch.data(), scratch.size(), stream.handle());
}

bool run() {
  tidemark::Runtime runtime{{.limit = limit}};
  const tidemark::Stream stream = runtime.make_stream("compute");

  std::vector<Chunk> chunks;
  for (std::size_t index = 0; index < chunk_count; ++index) {
    const auto values =
        chunks.emplace_back(runtime.buffer<std::uint32_t>(chunk_size, "data")).overwrite(tidemark::host);
    std::iota(values.begin(), values.end(), static_cast<std::uint32_t>(index * chunk_size));
  }

  for (std::size_t step = 0; step < sweeps * chunk_count; ++step) {
    chunks[(step + 1) % chunk_count].prefetch(stream);
    swap_halves(runtime, chunks[step % chunk_count], stream);
  }

  std::size_t wrong = 0;
  for (std::size_t index = 0; index < chunk_count; ++index) {
    const auto values = chunks[index].read(tidemark::host);
    for (std::size_t at = 0; at < chunk_size; ++at) {
      if (values[at] != index * chunk_size + (at + sweeps * half) % chunk_size) ++wrong;
    }
  }

  const tidemark::BufferStats stats = runtime.buffer_stats();
  std::cout << "On " << runtime.device().info().name << ": " << sweeps << " sweeps over "
            << tidemark::format_size(2 * limit) << " in " << tidemark::format_size(runtime.stats().peak_reserved)
            << ", with " << stats.spills << " spills, " << tidemark::format_size(stats.uploaded_bytes) << " up, "
            << tidemark::format_size(stats.downloaded_bytes) << " down and " << wrong << " wrong values.\n";
  return wrong == 0;
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
