// Freed small blocks that a stream keeps whole.

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

class SpareBlocks : public Simulated {
 protected:
  /// Fills `bytes` with blocks of 4 KiB, and frees all but the first.
  Allocation leave_spares(std::size_t bytes, const Stream& stream) {
    Allocation first = busy(4_KiB, stream);
    std::vector<Allocation> rest;
    while (rest.size() + 1 < bytes / 4_KiB) rest.push_back(busy(4_KiB, stream));
    return first;
  }
};

TEST_F(SpareBlocks, TheLatestOfASizeServesNextAndCountsAsCachedMeanwhile) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation kept = busy(4_KiB, stream);
  Allocation lower = busy(4_KiB, stream);
  Allocation higher = busy(4_KiB, stream);
  const void* const latest = higher.data();
  lower.reset();
  higher.reset();
  runtime.validate();
  EXPECT_EQ(usage().cached, 2_MiB - 4_KiB);
  EXPECT_EQ(busy(4_KiB, stream).data(), latest);
}

TEST_F(SpareBlocks, OneCannotBeFreedAgain) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation kept = busy(4_KiB, stream);
  void* const block = runtime.allocate_raw(4_KiB, stream);
  const Diagnostics diagnostics;
  EXPECT_TRUE(runtime.free_raw(block));
  EXPECT_FALSE(runtime.free_raw(block));
  EXPECT_THAT(diagnostics.messages, testing::SizeIs(1));
}

TEST_F(SpareBlocks, AnAlignedRequestPassesThemOver) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation kept = busy(512, stream);
  busy(4_KiB, stream);
  const Allocation aligned = runtime.allocate(4_KiB, stream, {.alignment = 4_KiB});
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned.data()) % 4_KiB, 0);
}

TEST_F(SpareBlocks, TheyMergeBeforeThePoolGrows) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation kept = leave_spares(2_MiB, stream);
  busy(1_MiB, stream);
  EXPECT_EQ(usage().reserved, 2_MiB);
}

TEST_F(SpareBlocks, AnotherStreamGetsTheirRoomAtTheLimit) {
  Runtime& runtime = start({.limit = 2_MiB});
  const Stream stream = runtime.make_stream();
  const Allocation kept = leave_spares(2_MiB, stream);
  EXPECT_EQ(busy(1_MiB, runtime.make_stream()).size(), 1_MiB);
}

TEST_F(SpareBlocks, TheyKeepNoPageFromTrim) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Allocation kept = leave_spares(7_MiB, stream);
  runtime.trim();
  EXPECT_EQ(usage().reserved, 2_MiB);
}

TEST_F(SpareBlocks, AStreamThatHasFreedEverythingStartsAfresh) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const void* const first = leave_spares(64_KiB, stream).data();
  EXPECT_EQ(busy(8_KiB, stream).data(), first);
}

}  // namespace
}  // namespace tidemark::test
