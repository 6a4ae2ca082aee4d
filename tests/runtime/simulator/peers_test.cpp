// What two simulators share, and what they do not.

#include "tidemark/error.hpp"

#include "runtime/simulator/simulation.hpp"

namespace tidemark::test {
namespace {

class Peers : public Simulation {
 protected:
  std::shared_ptr<Simulator> peer = device.make_peer({.capacity = 8_MiB});
  StreamHandle theirs = peer->create_stream();
  std::byte* their_memory = peer->allocate(MemoryKind::device, page);
};

TEST_F(Peers, EachHasItsOwnNameCapacityAndFailures) {
  EXPECT_EQ(peer->info().name, "simulator:1");
  device.fail_call(1);
  EXPECT_EQ(peer->free_bytes(), 8_MiB - page);
  EXPECT_THROW(device.free_bytes(), SystemError);
  EXPECT_THAT(device.locate(their_memory),
              testing::Optional(testing::FieldsAre(MemoryKind::device, false, false, testing::_)));
}

TEST_F(Peers, AccessesAcrossThemNeedAWait) {
  device.launch(a, memory, page);
  device.record(event, a);
  peer->copy_from_peer(their_memory, device, memory, page, theirs);
  expect_violations("nothing orders a copy's read on stream 1000000001");
  peer->wait_for_peer(theirs, device, event);
  peer->copy_from_peer(their_memory, device, memory, page, theirs);
  expect_violations();
}

TEST_F(Peers, TheirDefaultStreamsAreNotOrdered) {
  std::byte* const pinned = device.allocate(MemoryKind::pinned, page);
  device.launch(StreamHandle::process_default, pinned, page);
  peer->launch(StreamHandle::process_default, pinned, page);
  expect_violations("nothing orders");
}

TEST_F(Peers, FreeWaitsForOneDeviceOnly) {
  std::byte* const pageable = device.allocate(MemoryKind::pageable, page);
  peer->copy(their_memory, pageable, page, theirs);
  device.free(MemoryKind::pageable, pageable);
  expect_violations("before a copy's read on stream 1000000001 is known to be finished");
}

TEST_F(Peers, OnlyAPeerCopyReachesTheOthersDeviceMemory) {
  device.launch(a, their_memory, page);
  expect_violations("a kernel on simulator:0 uses a peer's device memory");
  device.copy_from_peer(memory, *peer, memory + page, page, a);
  expect_violations("not device memory of simulator:1");
}

}  // namespace
}  // namespace tidemark::test
