// The calls that the tracker enters late come out as if they had been entered at once.

#include <atomic>
#include <thread>
#include <vector>

#include "tidemark/events/annotations.hpp"
#include "tidemark/scope.hpp"

#include "profiler/inject/support.hpp"

namespace tidemark::test {
namespace {

using namespace inject;

class DeferredCallsTest : public DriverTrackerTest {
 protected:
  static constexpr Address base = Address{1} << 40;

  DeferredCallsTest() {
    gauges->pools[0] = 64_MiB;
    tracker.context_created(1, 0);
  }

  static std::vector<Address> live_in(const recording::HeapModel& model, Address end) {
    std::vector<Address> found;
    for (Address address = base; address < end; address += 1_MiB) {
      if (model.find_block(model.heaps().front().heap.id, address)) found.push_back(address);
    }
    return found;
  }
};

TEST_F(DeferredCallsTest, ABlockKeepsItsScopeAndCanBeClassifiedAtOnce) {
  start_recording();
  {
    const Scope scope{"load"};
    call(PoolAllocation{base, 1_MiB});
  }
  events::classify(reinterpret_cast<const void*>(base), Category::parameters, "Model");
  const auto model = recorded();
  const auto found = model->find_block(model->heaps().front().heap.id, base).value_or(recording::Block{});
  EXPECT_EQ(model->origin(found.block.origin).category, Category::parameters);
  EXPECT_EQ(model->text(model->scope(model->origin(found.block.origin).scope).name), "load");
}

TEST_F(DeferredCallsTest, AFreeThatIsNotedLateLeavesTheNextBlockAtItsAddress) {
  call(PoolAllocation{base, 1_MiB});
  const Caller slow = caller();
  call(PoolAllocation{base, 2_MiB});
  tracker.record(QueuedRelease{base}, slow);
  EXPECT_EQ(figure("memory_bytes", "requested"), 2_MiB);
}

TEST_F(DeferredCallsTest, ACopyIsJudgedByTheMemoryAsItWasThen) {
  using enum CopyEnd::Side;
  constexpr Address on_host = 0x1000;
  call(PoolCreation{7, {0, MemoryKind::pinned}});
  gauges->pools[7] = 1_MiB;
  call(PoolAllocation{base, 1_MiB, 7});
  call(Copies{{{{host, base}, {device, 1_GiB}, 1}, {{either, base}, {device, 1_GiB}, 2}}});
  call(QueuedRelease{base});
  call(Copies{{{{host, on_host}, {device, 1_GiB}, 4}}});
  call(Allocation{MemoryKind::pinned, on_host, 8});
  call(Copies{{{{host, on_host}, {device, 1_GiB}, 8}}});
  call(Release{on_host});
  EXPECT_EQ(figure("copied_bytes_total", "pinned"), 1 + 2 + 8);
  EXPECT_EQ(figure("copied_bytes_total", "pageable"), 4);
}

TEST_F(DeferredCallsTest, ThreadsThatMixBothKindsOfCallAddUpInALateRecording) {
  constexpr Address thread_count = 4;
  std::atomic<bool> is_done = false;
  std::atomic<std::uint64_t> rounds = 0;
  std::vector<std::jthread> threads;
  for (Address address = base; address < base + (thread_count * 2_MiB); address += 2_MiB) {
    threads.emplace_back([&, address] {
      for (; !is_done; ++rounds) {
        call(PoolAllocation{address, 1_MiB});
        call(Allocation{MemoryKind::device, address + 1_MiB, 1_MiB});
        call(QueuedRelease{address});
        call(Release{address + 1_MiB});
        std::this_thread::sleep_for(std::chrono::microseconds{20});
      }
      call(PoolAllocation{address, 1_MiB});
    });
  }
  while (rounds < 100) std::this_thread::yield();
  start_recording();
  for (const std::uint64_t end = rounds + 2000; rounds < end;) EXPECT_GE(reserved().value_or(0), 64_MiB);
  is_done = true;
  threads.clear();

  const auto model = recorded();
  EXPECT_EQ(model->heaps().front().unmatched, 0);
  EXPECT_EQ(live_in(*model, base + (thread_count * 2_MiB)),
            (std::vector{base, base + 2_MiB, base + 4_MiB, base + 6_MiB}));
  EXPECT_EQ(recording::device_memory(*model).front().bytes.reserved, 64_MiB);
}

}  // namespace
}  // namespace tidemark::test
