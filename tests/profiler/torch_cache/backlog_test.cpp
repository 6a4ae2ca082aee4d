// What a DeviceTrace leaves to its Backlog is recorded as if it had been reported at once.

#include <chrono>
#include <cstdint>
#include <latch>
#include <thread>

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tidemark/events/annotations.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

#include "frameworks/torch/device_trace.hpp"
#include "profiler/events/reader.hpp"

namespace tidemark::frameworks {
namespace {

class TraceBacklog : public test::RecordingTest {
 protected:
  static constexpr std::size_t block_bytes = 512;
  static std::uintptr_t address_of(std::size_t block) { return 1_GiB + (block * block_bytes); }

  TraceBacklog() { follow(torch_abi::Action::segment_alloc, 0, 1_GiB); }

  void follow(torch_abi::Action action, std::size_t block, std::size_t bytes) {
    trace.follow({.action = action, .address = address_of(block), .bytes = bytes});
  }
  void allocate(std::size_t block, std::size_t bytes = block_bytes) { follow(torch_abi::Action::alloc, block, bytes); }
  void release(std::size_t block, std::size_t bytes = block_bytes) {
    follow(torch_abi::Action::free_requested, block, bytes);
    follow(torch_abi::Action::free_completed, block, bytes);
  }
  static recording::Held recorded(const recording::HeapModel& model, std::size_t block) {
    return model.find_block(model.heaps().back().heap.id, address_of(block)).value_or(recording::Held{});
  }

  DeviceTrace trace{0, false, [](void* /*stream*/) { return false; }};
};

TEST_F(TraceBacklog, KeepsItsPlaceAmongOtherEvents) {
  const Profiler profiler{{.record = path}};
  constexpr std::size_t blocks = 400;
  // A classification holds for later blocks of the same origin and size, so each block has sizes of its own.
  for (std::size_t block = 0; block < blocks; ++block) {
    const std::size_t place = 2 * block;
    allocate(place, block + 1);
    events::classify(reinterpret_cast<const void*>(address_of(place)), Category::parameters, {});
    if (block % 2 == 0) continue;
    release(place, block + 1);
    allocate(place, blocks + block);
  }

  test::Reader reader{path};
  const recording::HeapModel& model = reader.catch_up();
  for (std::size_t block = 0; block < blocks; ++block) {
    const Category category = model.origin(recorded(model, 2 * block).block.origin).category;
    ASSERT_EQ(category, block % 2 == 0 ? Category::parameters : Category::other) << block;
  }
}

TEST_F(TraceBacklog, KeepsTheThreadAndTimeOfEachAllocation) {
  const Profiler profiler{{.record = path}};
  constexpr std::chrono::milliseconds pause{1};
  long other = 0;
  allocate(0);
  std::jthread{[&] {
    other = syscall(SYS_gettid);
    std::this_thread::sleep_for(pause);
    allocate(1);
  }}.join();

  test::Reader reader{path};
  const recording::HeapModel& model = reader.catch_up();
  EXPECT_EQ(model.origin(recorded(model, 0).block.origin).thread, syscall(SYS_gettid));
  EXPECT_EQ(model.origin(recorded(model, 1).block.origin).thread, other);
  EXPECT_GT(recorded(model, 1).born - recorded(model, 0).born, pause / 2);
}

TEST_F(TraceBacklog, ARecordingThatStartsInFullFlowCountsEachEventOnce) {
  for (int round = 0; round < 10; ++round) {
    std::latch busy{1};
    std::jthread churn{[&] {
      for (std::size_t turn = 0; turn < 10'000; ++turn) {
        if (turn == 100) busy.count_down();
        allocate(turn % 64);
        if (turn % 16 == 0) trace.stats();
        release(turn % 64);
      }
    }};
    busy.wait();
    const Profiler profiler{{.record = path}};
    test::Reader reader{path};
    churn.join();

    const recording::HeapFigures figures = test::figures_of(reader.catch_up());
    ASSERT_EQ(figures.allocations, trace.stats().allocations);
    ASSERT_EQ(figures.frees, figures.allocations);
    ASSERT_EQ(figures.unmatched, 0);
  }
}

TEST_F(TraceBacklog, AnAllocationHasItsNativeStackIfThoseAreWanted) {
  const Profiler profiler{{.record = path, .stacks = true}};
  allocate(0);
  test::Reader reader{path};
  const recording::HeapModel& model = reader.catch_up();
  EXPECT_NE(model.origin(recorded(model, 0).block.origin).stack, recording::StackId{});
}

TEST(Backlog, WithNoRecorderItStaysBoundedAndLosesNothing) {
  constexpr std::size_t count = 200'000;
  std::size_t replayed = 0;
  events::Backlog<std::size_t> backlog{[&](std::size_t entry) { replayed += entry == replayed ? 1 : 0; }};
  for (std::size_t entry = 0; entry < count; ++entry) backlog.add(entry);
  EXPECT_GT(replayed, count - 70'000);
  backlog.catch_up();
  EXPECT_EQ(replayed, count);
}

}  // namespace
}  // namespace tidemark::frameworks
