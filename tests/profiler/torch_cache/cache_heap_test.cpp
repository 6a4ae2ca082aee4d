#include "frameworks/cache_heap.hpp"

#include <thread>

#include <gtest/gtest.h>

#include "tidemark/units.hpp"

namespace tidemark::frameworks {
namespace {

const void* at(std::size_t offset) { return reinterpret_cast<const void*>(1_GiB + offset); }

class CacheHeapTest : public testing::Test {
 protected:
  CacheHeap heap{{.device = "cuda:0", .kind = MemoryKind::device, .framework = "Framework"}};
};

TEST_F(CacheHeapTest, AHoleSpansExpandableMappingsButNotSeparateSegments) {
  heap.mapped(at(0), 20_MiB);
  heap.mapped(at(20_MiB), 20_MiB);
  EXPECT_EQ(heap.stats().largest_hole, 20_MiB);

  heap.mapped(at(40_MiB), 10_MiB, true);
  heap.mapped(at(60_MiB), 10_MiB, true);
  heap.mapped(at(50_MiB), 10_MiB, true);
  EXPECT_EQ(heap.stats().largest_hole, 30_MiB);

  heap.unmapped(at(44_MiB), 2_MiB);
  EXPECT_EQ(heap.stats().largest_hole, 24_MiB);
  EXPECT_EQ(heap.stats().bytes.reserved, 68_MiB);
}

TEST_F(CacheHeapTest, WhatItHasNotSeenIsIgnored) {
  heap.mapped(at(0), 2_MiB);
  heap.allocated({at(0), 100, 412});
  heap.freed(at(512), false);
  heap.settled(at(0));
  heap.unmapped(at(2_MiB), 2_MiB);
  EXPECT_EQ(heap.stats().bytes, (Ledger{2_MiB, 100, 412, 0, 2_MiB - 512}));

  heap.freed(at(0), true);
  heap.freed(at(0), true);
  EXPECT_EQ(heap.stats().bytes, (Ledger{2_MiB, 0, 0, 512, 2_MiB - 512}));
}

TEST_F(CacheHeapTest, AScrapeOfManyBlocksAddsUpWhileTheyChange) {
  constexpr std::size_t count = 10'000;
  heap.mapped(at(0), count * 512);
  for (std::size_t i = 0; i < count; ++i) heap.allocated({at(i * 512), 512});
  for (std::size_t i = 9000; i < 9003; ++i) heap.freed(at(i * 512), false);
  EXPECT_EQ(heap.stats().largest_hole, 3 * 512);

  const std::jthread churn{[this](const std::stop_token& stop) {
    for (std::size_t i = 0; !stop.stop_requested(); i = (i + 1) % 8000) {
      heap.freed(at(i * 512), false);
      heap.allocated({at(i * 512), 512});
    }
  }};
  for (int scrape = 0; scrape < 10; ++scrape) {
    const PoolStats stats = heap.stats();
    EXPECT_EQ(stats.bytes.requested + stats.bytes.cached, count * 512);
    EXPECT_GE(stats.largest_hole, 3 * 512);
    EXPECT_LE(stats.largest_hole, stats.bytes.cached);
  }
}

}  // namespace
}  // namespace tidemark::frameworks
