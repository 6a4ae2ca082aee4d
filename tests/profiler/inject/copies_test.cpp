// Which pageable copies are called a loop's, and what they are said to cost.

#include <chrono>

#include "tidemark/events/annotations.hpp"
#include "tidemark/scope.hpp"

#include "profiler/inject/support.hpp"

namespace tidemark::test {
namespace {

using namespace inject;
using namespace std::chrono_literals;

class PageableCopyTest : public DriverTrackerTest {
 protected:
  static constexpr Address array = 0x1000'0000;
  static constexpr std::size_t layer = 16_MiB;

  PageableCopyTest() { start_recording(); }

  Address allocate(std::size_t bytes) {
    call(Allocation{MemoryKind::device, next, bytes});
    return std::exchange(next, next + bytes);
  }
  void copy(const Copy& what) {
    Caller by = caller();
    by.fingerprint = [](Address /*address*/, std::size_t /*bytes*/) { return std::optional{contents}; };
    tracker.record(Copies{.list = {what}, .duration = waited}, by);
  }
  void upload_the_same(Address to, std::size_t bytes = layer, Address from = array) {
    copy({{CopyEnd::Side::host, from}, {CopyEnd::Side::device, to}, bytes});
  }
  void upload(Address to, std::size_t bytes = layer, Address from = array) {
    ++contents;
    upload_the_same(to, bytes, from);
  }
  void download(Address from, std::size_t bytes = layer) {
    copy({{CopyEnd::Side::device, from}, {CopyEnd::Side::host, array}, bytes});
  }

  recording::LocalityChecked sum_of(std::string_view verdict) {
    tracker.close();
    if (model == nullptr) model = recorded();
    recording::LocalityChecked sum{.count = 0};
    for (const recording::LocalityChecked& check : model->locality()) {
      if (model->text(check.verdict) != verdict) continue;
      sum.count += check.count;
      sum.bytes += check.bytes;
      sum.duration += check.duration;
    }
    return sum;
  }
  std::uint64_t repeated_bytes() { return sum_of(recording::repeated_pageable_copy).bytes; }
  std::uint64_t other_bytes() { return sum_of(recording::pageable_copy).bytes; }

  static inline std::uint64_t contents = 0;
  std::chrono::nanoseconds waited = 1ms;
  Address next = Address{1} << 40;
  std::shared_ptr<const recording::HeapModel> model;
};

TEST_F(PageableCopyTest, ALoopHasAllItsCopiesAndTheirTime) {
  const Address buffer = allocate(layer);
  for (int step = 0; step < 40; ++step) upload(buffer);
  EXPECT_EQ(repeated_bytes(), 640_MiB);
  EXPECT_EQ(sum_of(recording::repeated_pageable_copy).count, 40);
  EXPECT_EQ(sum_of(recording::repeated_pageable_copy).duration, 40ms);
  EXPECT_EQ(other_bytes(), 0);
}

TEST_F(PageableCopyTest, WaitingForKernelsIsNotTheCopysCost) {
  waited = 2s;
  upload(allocate(layer));
  EXPECT_GT(sum_of(recording::pageable_copy).duration, 1ms);
  EXPECT_LT(sum_of(recording::pageable_copy).duration, 10ms);
}

TEST_F(PageableCopyTest, ALoopMayWarmUpAlternateBuffersAndNameItsSteps) {
  const std::array buffers{allocate(layer), allocate(layer)};
  for (std::size_t step = 0; step < 40; ++step) {
    const Scope scope{Label{"step " + std::to_string(step)}};
    upload(buffers.at(step % 2), layer, array + (step * layer));
    if (step < 2) allocate(step == 0 ? 900_MiB : 20_MiB);
  }
  EXPECT_EQ(repeated_bytes(), 640_MiB);
}

TEST_F(PageableCopyTest, ALoopThatLeaksLikeAConversionIsToldByItsData) {
  const Address buffer = allocate(layer);
  for (int step = 0; step < 40; ++step) {
    allocate(layer / 2);
    upload_the_same(buffer);
  }
  EXPECT_EQ(repeated_bytes(), 640_MiB);
}

TEST_F(PageableCopyTest, ALeakThatMovesTheTemporaryDoesNotHideUploads) {
  for (int step = 0; step < 40; ++step) upload_the_same(allocate(250_MiB));
  EXPECT_EQ(repeated_bytes(), 640_MiB);
}

TEST_F(PageableCopyTest, GrowthOutOfProportionExplainsNoUploads) {
  const Address buffer = allocate(4_MiB);
  for (int step = 0; step < 40; ++step) {
    allocate(30_MiB);
    upload(buffer, 4_MiB);
  }
  EXPECT_EQ(repeated_bytes(), 160_MiB);
}

TEST_F(PageableCopyTest, ACopyInEveryStepIsALoops) {
  for (int step = 0; step < 40; ++step) {
    upload(allocate(layer));
    events::step_ended();
  }
  EXPECT_EQ(repeated_bytes(), 640_MiB);
}

TEST_F(PageableCopyTest, ALoopMayDownloadWhatItLeaks) {
  for (int segment = 0; segment < 15; ++segment) {
    const Address start = allocate(32_MiB);
    for (std::size_t part = 0; part < 4; ++part) download(start + (part * 8_MiB), 8_MiB);
  }
  EXPECT_EQ(repeated_bytes(), 480_MiB);
}

TEST_F(PageableCopyTest, LoadingIsNoLoopEvenFromOneArray) {
  for (int tensor = 0; tensor < 100; ++tensor) upload_the_same(allocate(layer));
  EXPECT_EQ(repeated_bytes(), 0);
  EXPECT_EQ(other_bytes(), 100 * layer);
}

TEST_F(PageableCopyTest, LoadingMayConvertThroughATemporary) {
  const Address temporary = allocate(20_MiB);
  for (int tensor = 0; tensor < 400; ++tensor) {
    upload(temporary, 4_MiB);
    upload(temporary + 4_MiB, 4_KiB);
    if (tensor % 10 == 0) allocate(20_MiB);  // a cache's segment, for ten tensors of half the size
  }
  EXPECT_EQ(repeated_bytes(), 0);
}

TEST_F(PageableCopyTest, CheckpointsOfEqualLayersAreNoLoop) {
  const Address weights = allocate(48 * layer);
  for (int epoch = 0; epoch < 10; ++epoch) {
    for (int step = 0; step < 5; ++step) events::step_ended();
    allocate(100_MiB);
    for (std::size_t tensor = 0; tensor < 48; ++tensor) download(weights + (tensor * layer));
  }
  EXPECT_EQ(repeated_bytes(), 0);
  EXPECT_EQ(other_bytes(), 480 * layer);
}

TEST_F(PageableCopyTest, OffloadingEveryLayerAgainAndAgainIsALoop) {
  const Address weights = allocate(48 * layer);
  for (std::size_t copies = 0; copies < std::size_t{48} * 40; ++copies) download(weights + (copies % 48 * layer));
  EXPECT_EQ(repeated_bytes(), layer * 48 * 40);
}

TEST_F(PageableCopyTest, SitesBeyondTheLimitAreStillCounted) {
  const std::size_t sites = PageableCopies::max_sites + 100;
  static constinit std::uint64_t return_address = 0;
  Caller by = caller();
  by.native = [](Unwind /*extent*/) {
    return NativeCaller{"libone", events::intern_stack(std::array{++return_address})};
  };
  for (Address site = 0; site < sites; ++site) {
    tracker.record(Copies{{{{CopyEnd::Side::host, array}, {CopyEnd::Side::device, next + site}, 1}}}, by);
  }
  EXPECT_EQ(other_bytes(), sites);
  EXPECT_LT(model->locality().size(), sites + 1);
}

}  // namespace
}  // namespace tidemark::test
