// The cases that move bytes.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

#include "buffers/cases.hpp"
#include "buffers/kernels.hpp"
#include "plain_cuda.hpp"

namespace tidemark::bench {
namespace {

constexpr std::size_t transfer_bytes = 256_MiB;

/// One way of plain CUDA copies, with memory and a stream of its own.
class PlainCopy {
 public:
  PlainCopy(std::size_t bytes, cudaMemcpyKind direction) : bytes_{bytes}, direction_{direction} {
    std::memset(host_.get(), 1, bytes);
  }

  void start() const {
    const bool up = direction_ == cudaMemcpyHostToDevice;
    check(
        cudaMemcpyAsync((up ? device_ : host_).get(), (up ? host_ : device_).get(), bytes_, direction_, stream_.get()));
  }

  double rate_of_one() const {
    const Clock::time_point begun = Clock::now();
    start();
    check(cudaStreamSynchronize(stream_.get()));
    return static_cast<double>(bytes_) / seconds_since(begun);
  }

 private:
  std::size_t bytes_;
  cudaMemcpyKind direction_;
  CudaMemory host_ = make_pinned_memory(bytes_);
  CudaMemory device_ = make_device_memory(bytes_);
  CudaStream stream_ = make_cuda_stream();
};

std::uint64_t bytes_moved(const Runtime& runtime) {
  const BufferStats stats = runtime.buffer_stats();
  return stats.uploaded_bytes + stats.downloaded_bytes;
}

void transfer(benchmark::State& state, cudaMemcpyKind direction) {
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  const auto buffer = runtime.buffer<std::uint8_t>(transfer_bytes);
  std::ranges::fill(buffer.overwrite(host), 1);
  const bool up = direction == cudaMemcpyHostToDevice;
  const Place from = up ? Place{host} : Place{stream};
  const Place to = up ? Place{stream} : Place{host};

  const auto through_access = [&] {
    std::ignore = buffer.write(from);  // which makes the other side stale
    check(cudaDeviceSynchronize());
    const std::uint64_t before = bytes_moved(runtime);
    const Clock::time_point start = Clock::now();
    std::ignore = buffer.read(to);
    if (up) stream.synchronize();
    const double seconds = seconds_since(start);
    if (bytes_moved(runtime) - before != transfer_bytes) throw std::runtime_error{"the access did not copy just once"};
    return transfer_bytes / seconds;
  };
  const PlainCopy plain{transfer_bytes, direction};
  contest(state, through_access, [&] { return plain.rate_of_one(); });
}

/// Data of twice the limit, to every word of which each cycle adds 1.
class OutOfCore {
 public:
  static constexpr std::size_t buffer_count = 32;
  static constexpr std::size_t buffer_bytes = 128_MiB;
  static constexpr std::size_t data_bytes = buffer_count * buffer_bytes;

  OutOfCore() {
    std::uint32_t position = 0;
    while (buffers_.size() < buffer_count) {
      buffers_.push_back(runtime_.buffer<std::uint32_t>(buffer_bytes / sizeof(std::uint32_t)));
      for (std::uint32_t& word : buffers_.back().overwrite(host)) word = first_value(position++);
    }
  }

  const Runtime& runtime() const { return runtime_; }

  void queue_cycle() {
    constexpr std::size_t ahead = 2;
    for (std::size_t index = 0; index < buffer_count; ++index) {
      buffers_[(index + ahead) % buffer_count].prefetch(stream_);
      const auto words = buffers_[index].write(stream_);
      launch_increment(words.data(), words.size(), native(stream_));
    }
    check(cudaGetLastError());
    ++cycles_;
  }

  void verify() const {
    std::uint32_t position = 0;
    std::size_t wrong = 0;
    for (const Buffer<std::uint32_t>& buffer : buffers_) {
      for (const std::uint32_t word : buffer.read(host)) wrong += word != first_value(position++) + cycles_ ? 1 : 0;
    }
    if (wrong != 0) throw std::runtime_error{std::to_string(wrong) + " words are wrong"};
  }

 private:
  /// No two are alike, so a word in the wrong place is noticed.
  static std::uint32_t first_value(std::uint32_t position) { return position * 2654435761U; }

  Runtime runtime_{{.device = "cuda:0", .limit = data_bytes / 2}};
  Stream stream_ = runtime_.make_stream();
  std::vector<Buffer<std::uint32_t>> buffers_;
  std::uint32_t cycles_ = 0;
};

}  // namespace

void upload(benchmark::State& state) { transfer(state, cudaMemcpyHostToDevice); }

void download(benchmark::State& state) { transfer(state, cudaMemcpyDeviceToHost); }

void cycle(benchmark::State& state) {
  constexpr std::size_t cycles = 2;
  constexpr std::uint64_t both_ways = 2 * cycles * OutOfCore::data_bytes;

  OutOfCore data;
  const auto through_buffers = [&] {
    const std::uint64_t before = bytes_moved(data.runtime());
    const Clock::time_point start = Clock::now();
    for (std::size_t round = 0; round < cycles; ++round) data.queue_cycle();
    check(cudaDeviceSynchronize());
    const double seconds = seconds_since(start);
    // Neither a copy that was saved nor one that was needless earns anything.
    return static_cast<double>(std::min(bytes_moved(data.runtime()) - before, both_ways)) / seconds;
  };

  const PlainCopy up{OutOfCore::buffer_bytes, cudaMemcpyHostToDevice};
  const PlainCopy down{OutOfCore::buffer_bytes, cudaMemcpyDeviceToHost};
  const auto plain = [&] {
    const Clock::time_point start = Clock::now();
    for (std::size_t pair = 0; pair < cycles * OutOfCore::buffer_count; ++pair) {
      up.start();
      down.start();
    }
    check(cudaDeviceSynchronize());
    return both_ways / seconds_since(start);
  };

  contest(state, through_buffers, plain);
  data.verify();
}

}  // namespace tidemark::bench
