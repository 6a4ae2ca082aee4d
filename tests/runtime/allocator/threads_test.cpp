// Real threads and real bytes, on the host device and on a GPU.

#include <algorithm>
#include <atomic>
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

constexpr unsigned thread_count = 8;
constexpr std::size_t probe = 64;

/// Marks both ends of each block, and reads them back just before it is freed. Nothing waits until the end.
void churn(Runtime& runtime, unsigned seed) {
  constexpr std::size_t rounds = 300;
  Device& device = runtime.device();
  std::mt19937_64 random{seed};
  const Stream stream = runtime.make_stream();
  const Allocation seen = runtime.allocate(2 * probe * rounds, stream, {.kind = MemoryKind::pinned});
  std::vector<std::byte> expected;
  std::deque<std::pair<Allocation, std::byte>> live;

  for (std::size_t round = 0; round < rounds; ++round) {
    Allocation block = runtime.allocate(2 * probe + random() % (std::size_t{1} << (14 + random() % 10)), stream);
    const auto mark = static_cast<std::byte>(random());
    device.fill(block.data(), mark, probe, stream.handle());
    device.fill(block.as<std::byte>() + block.size() - probe, mark, probe, stream.handle());
    live.emplace_back(std::move(block), mark);
    if (live.size() < 2) continue;

    const auto& [oldest, its_mark] = live.front();
    for (const std::size_t offset : {std::size_t{0}, oldest.size() - probe}) {
      device.copy(seen.as<std::byte>() + expected.size(), oldest.as<std::byte>() + offset, probe, stream.handle());
      expected.insert(expected.end(), probe, its_mark);
    }
    live.pop_front();
  }
  stream.synchronize();
  EXPECT_TRUE(std::equal(expected.begin(), expected.end(), seen.as<std::byte>())) << "seed " << seed;
}

void expect_threads_keep_their_bytes(std::shared_ptr<Device> device) {
  Runtime runtime{std::move(device), {.limit = 192_MiB}};
  {
    const std::jthread observer{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        runtime.validate();
        runtime.trim();
        EXPECT_THAT(metrics_text(), testing::HasSubstr("tidemark_memory_bytes"));
      }
    }};
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (unsigned seed = 0; seed < thread_count; ++seed) threads.emplace_back([&, seed] { churn(runtime, seed); });
  }
  EXPECT_EQ(runtime.stats().allocations, thread_count * 300);
  EXPECT_EQ(runtime.stats().frees, thread_count * 300);
}

TEST(Threads, KeepTheirBytesWhileAnotherTrimsAndScrapes) { expect_threads_keep_their_bytes(make_host_device(1_GiB)); }

TEST(Threads, KeepTheirBytesOnAGpu) {
  TIDEMARK_NEED_GPU();
  expect_threads_keep_their_bytes(open_device("cuda:0"));
}

TEST(Threads, MayShareAStreamAndFreeEachOthersBlocks) {
  Runtime runtime{make_host_device(1_GiB), {}};
  const Stream stream = runtime.make_stream();
  std::atomic<void*> mailbox{nullptr};
  {
    std::vector<std::jthread> threads(thread_count);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int round = 0; round < 2000; ++round) {
          EXPECT_TRUE(runtime.free_raw(mailbox.exchange(runtime.allocate_raw(round % 2 == 0 ? 4_KiB : 2_MiB, stream))));
        }
      }};
    }
  }
  runtime.free_raw(mailbox);
  runtime.validate();
  EXPECT_EQ(runtime.stats().bytes.requested, 0);
  EXPECT_LE(runtime.stats().peak_requested, (thread_count + 1) * 2_MiB);
}

}  // namespace
}  // namespace tidemark::test
