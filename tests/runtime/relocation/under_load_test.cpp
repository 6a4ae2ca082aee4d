#include "runtime/relocation/under_load.hpp"

#include <atomic>
#include <chrono>
#include <cstring>
#include <iostream>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/devices.hpp"
#include "tidemark/environment.hpp"
#include "tidemark/runtime.hpp"

namespace tidemark::test {
namespace {

constexpr unsigned thread_count = 4;
constexpr std::size_t blocks_per_thread = 4;

/// Returns how many times it has advanced a block.
std::uint64_t work(Runtime& runtime, unsigned thread, std::size_t unit, const Advance& advance,
                   const std::stop_token& stop) {
  Device& device = runtime.device();
  const Stream allocating = runtime.make_stream();
  const StreamHandle unseen = device.create_stream();
  std::mt19937 random{thread};
  std::vector<std::pair<Allocation, std::uint32_t>> blocks(blocks_per_thread);
  std::uint64_t launches = 0;
  for (; !stop.stop_requested(); ++launches) {
    auto& [block, seed] = blocks[random() % blocks.size()];
    if (seed == 0 || random() % 200 == 0) {
      if (seed != 0) advance(thread, block.data(), block.size(), seed, unseen);
      device.synchronize(unseen);
      block.reset();
      block = runtime.allocate(unit / 8 * (1 + random() % 8) - 512 * (random() % 3), allocating);
      allocating.synchronize();
      seed = 0;
    }
    advance(thread, block.data(), block.size(), seed++, unseen);
    if (random() % 8 == 0) device.synchronize(unseen);
  }
  for (const auto& [block, seed] : blocks) advance(thread, block.data(), block.size(), seed, unseen);
  device.synchronize(unseen);
  device.destroy_stream(unseen);
  return launches;
}

}  // namespace

void move_pages_under_load(const std::string& device, std::size_t unit, const Advance& advance) {
  const auto parse = [](std::string_view text) { return std::stoi(std::string{text}); };
  const std::chrono::seconds duration{from_environment("TIDEMARK_TEST_SECONDS", parse).value_or(2)};
  const std::size_t most = thread_count * blocks_per_thread * unit;
  Runtime runtime{{.device = device, .limit = most, .overflow = 4 * most + 64_MiB}};
  const Stream stream = runtime.make_stream();

  std::atomic<std::uint64_t> launches = 0;
  std::uint64_t rounds = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (unsigned thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back(
          [&, thread](const std::stop_token& stop) { launches += work(runtime, thread, unit, advance, stop); });
    }
    for (const auto end = std::chrono::steady_clock::now() + duration;
         std::chrono::steady_clock::now() < end || rounds < 4; ++rounds) {
      Allocation large = runtime.allocate(most - unit * (rounds % 5), stream);
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
      large.reset();
      runtime.set_limit(most);  // which brings back what fits
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
    }
  }

  runtime.validate();
  const ResidencyStats moves = runtime.stats().residency;
  std::cout << rounds << " rounds moved " << format_size(moves.moved_to_host) << " out and "
            << format_size(moves.moved_to_device) << " back, under " << launches << " launches\n";
  EXPECT_GT(moves.moved_to_device, 0);
  runtime.trim();
  EXPECT_EQ(runtime.stats().bytes.reserved, 0);
}

namespace {

TEST(UnderLoad, TheHostDeviceLosesNoByte) {
  const std::shared_ptr<Device> device = open_device("host:0");
  std::atomic<std::size_t> mismatches = 0;
  move_pages_under_load(
      "host:0", 1_MiB,
      [&](unsigned /*thread*/, void* block, std::size_t bytes, std::uint32_t seed, StreamHandle stream) {
        const std::span data{static_cast<unsigned char*>(block), bytes};
        device->enqueue(
            [=, &mismatches] {
              if (bytes == 0) return;
              const bool is_intact = data[0] == seed % 256 && std::memcmp(block, &data[1], bytes - 1) == 0;
              if (seed != 0 && !is_intact) ++mismatches;
              std::memset(block, static_cast<int>((seed + 1) % 256), bytes);
            },
            stream);
      });
  EXPECT_EQ(mismatches, 0);
}

}  // namespace
}  // namespace tidemark::test
