#include "frameworks/sampled_cache.hpp"

#include <array>

#include <gtest/gtest.h>

#include "tidemark/units.hpp"

namespace tidemark::frameworks {
namespace {

class SampledCacheTest : public testing::Test {
 protected:
  void read(std::size_t in_use, std::size_t peak = 0, std::span<const SampledCache::Share> shares = {}) {
    cache.update({in_use, peak, 1_GiB, shares}, {});
    stats = cache.heap().stats();
  }

  SampledCache cache{{.device = "cuda:0", .kind = MemoryKind::device, .framework = "Framework", .is_sampled = true}};
  PoolStats stats;
};

TEST_F(SampledCacheTest, ShrinkingEndsTheNewestBlocksAndLeavesTheRest) {
  for (const std::size_t in_use : {10_MiB, 20_MiB, 30_MiB, 15_MiB}) read(in_use);
  EXPECT_EQ(stats.bytes, (Ledger{.reserved = 1_GiB, .requested = 15_MiB, .cached = 1_GiB - 15_MiB}));
  EXPECT_EQ(stats.frees, 2);
  EXPECT_EQ(stats.peak_reserved, 1_GiB);
  EXPECT_TRUE(stats.caches.empty());
}

TEST_F(SampledCacheTest, APeakBetweenReadingsIsShownOnce) {
  read(10_MiB, 300_MiB);
  read(10_MiB, 300_MiB);
  EXPECT_EQ(stats.peak_requested, 300_MiB);
  EXPECT_EQ(stats.allocations, 2);
}

TEST_F(SampledCacheTest, SharesNeverExceedWhatIsInUse) {
  using Share = SampledCache::Share;
  read(10_MiB, 0, std::array{Share{Provenance{}, 30_MiB}});
  read(10_MiB);
  EXPECT_EQ(stats.peak_requested, 10_MiB);
}

TEST_F(SampledCacheTest, ReplacedMemoryIsFreedAndAllocatedAgain) {
  for (int step = 0; step < 5; ++step) read(10_MiB, 0, std::array{SampledCache::Share{Provenance{}, 10_MiB, 10_MiB}});
  EXPECT_EQ(stats.allocations, 5);
  EXPECT_EQ(stats.peak_requested, 10_MiB);
}

TEST_F(SampledCacheTest, SlowGrowthTakesFewBlocks) {
  for (std::size_t in_use = 500_MiB; in_use < 501_MiB; in_use += 1_KiB) read(in_use);
  EXPECT_LT(stats.allocations, 5);
}

}  // namespace
}  // namespace tidemark::frameworks
