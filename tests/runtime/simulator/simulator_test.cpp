// What a test can make the simulator do, and ask of it.

#include <malloc.h>

#include "tidemark/error.hpp"

#include "runtime/simulator/simulation.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Simulation, AdvancingAWaitFirstRunsWhatItWaitsFor) {
  std::string ran;
  device.enqueue([&] { ran += "1"; }, a);
  order(a, b);
  device.enqueue([&] { ran += "later"; }, a);
  device.enqueue([&] { ran += "2"; }, b);
  EXPECT_EQ(ran, "");
  device.advance(b);
  EXPECT_EQ(ran, "1");
  device.advance(b, 100);
  EXPECT_EQ(ran, "12");
}

TEST_F(Simulation, AFreshEventIsNotDoneThoughItsStreamIsIdle) {
  device.record(event, a);
  EXPECT_TRUE(device.is_idle(a));
  EXPECT_FALSE(device.is_done(event));
  device.advance(a);
  EXPECT_TRUE(device.is_done(event));
}

TEST_F(Simulation, CountsCallsAndThoseThatForcedWork) {
  const std::size_t before = device.calls();
  device.record(event, a);
  device.launch(a, memory, 1);
  device.synchronize(event);
  EXPECT_EQ(device.host_waits(), 0);
  device.synchronize(a);
  device.synchronize(a);
  device.destroy_event(event);
  EXPECT_EQ(device.host_waits(), 1);
  EXPECT_EQ(device.calls() - before, 5);
}

TEST_F(Simulation, TheChosenCallFailsOnceAndChangesNothing) {
  const std::vector<std::string> held = device.leaks();
  device.fail_call(2);
  device.destroy_event(device.create_event());
  EXPECT_FALSE(device.failure_fired());
  EXPECT_THROW(device.create_page(page), SystemError);
  EXPECT_TRUE(device.failure_fired());
  EXPECT_EQ(device.leaks(), held);
  EXPECT_NO_THROW(device.create_page(page));

  device.fail_call(1, Failure::out_of_memory);
  EXPECT_FALSE(device.failure_fired());
  EXPECT_THROW(device.create_page(page), OutOfMemory);
}

TEST_F(Simulation, AnotherProcessTakesCapacity) {
  device.occupy(1_GiB);
  EXPECT_EQ(device.free_bytes(), 0);
  EXPECT_THROW(device.create_page(page), OutOfMemory);
  device.occupy(1_GiB - 3 * page);
  EXPECT_EQ(device.free_bytes(), page);
}

TEST_F(Simulation, ListsWhatIsStillHeld) {
  device.allocate(MemoryKind::pinned, 1);
  EXPECT_THAT(device.leaks(),
              ElementsAre("2 pages are still held", "2 mappings are still held", "1 range is still held",
                          "1 allocation is still held", "1 event is still held", "2 streams are still held"));
}

TEST(SimulatorOptions, ADeviceMayLackVirtualMemory) {
  Simulator device{{.virtual_memory = false}};
  EXPECT_FALSE(device.info().virtual_memory);
  EXPECT_THROW(device.reserve_range(2_MiB), SystemError);
  EXPECT_THROW(device.create_page(2_MiB), SystemError);
}

// NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
std::size_t heap_bytes() { return static_cast<std::size_t>(mallinfo().uordblks); }

TEST(SimulatorCost, ALongRunOverGigabytesKeepsMemoryFlat) {
  Simulator device{{.capacity = 8_GiB}};
  std::byte* const memory = device.reserve_range(8_GiB);
  for (std::size_t offset = 0; offset < 8_GiB; offset += 2_MiB) {
    device.map(memory + offset, std::array{device.create_page(device.info().page_size)});
  }
  const EventHandle event = device.create_event();
  const std::size_t heap_before = heap_bytes();
  for (std::size_t round = 0; round < 150'000; ++round) {
    const StreamHandle stream = device.create_stream();
    device.wait(stream, event);
    device.launch(stream, memory + round * 512, 256);
    device.launch(stream, memory + 1_GiB, 7_GiB, round % 2 == 0 ? Access::read : Access::write);
    device.record(event, stream);
    device.destroy_stream(stream);
    if (round % 4 == 0) device.synchronize(event);
  }
  EXPECT_LT(heap_bytes(), heap_before + 1_MiB);
  EXPECT_THAT(device.violations(), IsEmpty());
}

}  // namespace
}  // namespace tidemark::test
