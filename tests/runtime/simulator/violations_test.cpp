// Each kind of violation is caught, and its ordered twin is not.

#include <functional>
#include <thread>

#include "runtime/simulator/simulation.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

TEST_F(Simulation, ARaceIsOneSentenceThatNamesBothSides) {
  device.fill(memory, std::byte{1}, 100, a);
  device.launch(b, memory + 99, 2 * page - 99, Access::read);
  EXPECT_THAT(device.violations(), ElementsAre(AllOf(StartsWith("nothing orders a kernel's read on stream 2 of "),
                                                     EndsWith(" after a fill's write on stream 1"))));
}

TEST_F(Simulation, OnlyOverlappingAccessesWithAWriteRace) {
  device.launch(a, memory, 100);
  device.launch(a, memory, 100);
  device.launch(b, memory + 100, 100, Access::read);
  device.launch(a, memory + 100, 100, Access::read);
  expect_violations();
  device.launch(a, memory + 199, 1);
  expect_violations("after a kernel's read on stream 2");
  device.launch(b, memory, 1);
  expect_violations("after a kernel's write on stream 1");
}

TEST_F(Simulation, ACopyReadsItsSourceAndWritesItsTarget) {
  device.copy(memory + 100, memory, 100, a);
  device.launch(b, memory, 100, Access::read);
  expect_violations();
  device.launch(b, memory, 100);
  device.launch(b, memory + 100, 100, Access::read);
  expect_violations("after a copy's read", "after a copy's write");
}

TEST_F(Simulation, WaitsOrderWhatCameBeforeTheRecordAndChain) {
  const StreamHandle relay = device.create_stream();
  device.launch(a, memory, 100);
  order(a, relay);
  device.launch(a, memory + 100, 100);
  order(relay, b);
  device.launch(b, memory, 100);
  expect_violations();
  device.launch(b, memory + 100, 100);
  expect_violations("nothing orders");
}

TEST_F(Simulation, HavingRunOrdersNothing) {
  device.launch(a, memory, 100);
  device.drain();
  device.launch(b, memory, 100);
  expect_violations("nothing orders");
}

TEST_F(Simulation, WhatTheHostLearnsOrdersAllLaterWork) {
  const std::array<std::function<void()>, 5> ways_to_learn{
      [&] { device.synchronize(a); },
      [&] { device.synchronize(event); },
      [&] { EXPECT_TRUE(device.is_idle(a)); },
      [&] { EXPECT_TRUE(device.is_done(event)); },
      [&] { device.free(MemoryKind::pinned, device.allocate(MemoryKind::pinned, 1)); },
  };
  for (const auto& learn : ways_to_learn) {
    device.launch(a, memory, 100);
    device.record(event, a);
    device.drain();
    learn();
    device.launch(b, memory, 100);
    device.synchronize(b);
    expect_violations();
  }
}

TEST_F(Simulation, AFalseAnswerTeachesNothing) {
  device.launch(a, memory, 100);
  device.record(event, a);
  EXPECT_FALSE(device.is_idle(a));
  EXPECT_FALSE(device.is_done(event));
  device.launch(b, memory, 100);
  expect_violations("nothing orders");
}

TEST_F(Simulation, TheHostRacesWithWorkItHasNotSeenFinish) {
  device.launch(a, memory, 100, Access::read);
  device.host_access(memory, 100, Access::read);
  expect_violations();
  device.host_access(memory, 100);
  expect_violations("nothing orders the host's write");
  order(a, b);
  device.synchronize(b);
  device.host_access(memory, 100);
  expect_violations();
}

TEST_F(Simulation, APageIsTheSameBytesAtAnyAddress) {
  device.map(memory + 3 * page, std::array{pages[0]});
  device.launch(a, memory + 8, 8);
  device.launch(b, memory + 3 * page, 8);
  expect_violations();
  device.launch(b, memory + 3 * page + 8, 8);
  expect_violations("nothing orders");
}

TEST_F(Simulation, AReusedHandleIsAnotherStream) {
  device.launch(a, memory, 100);
  device.destroy_stream(a);
  ASSERT_EQ(device.create_stream(), a);
  device.launch(a, memory, 100);
  expect_violations("on stream 3");
}

TEST_F(Simulation, EachThreadHasItsOwnPerThreadStream) {
  const auto launch_twice = [&] {
    device.launch(StreamHandle::per_thread, memory, 100);
    device.launch(StreamHandle::per_thread, memory, 100);
  };
  std::thread{launch_twice}.join();
  expect_violations();
  std::thread{launch_twice}.join();
  expect_violations("nothing orders");
}

TEST_F(Simulation, UnmappedMemoryIsReportedAndNotTouched) {
  std::byte* const freed = device.allocate(MemoryKind::pinned, 100);
  device.free(MemoryKind::pinned, freed);
  device.launch(a, memory, 2 * page + 1);
  device.fill(memory + 2 * page, std::byte{1}, 2, a);
  device.copy(memory, memory + 2 * page, 3, a);
  device.host_access(freed, 4);
  device.drain();
  expect_violations("of 1 bytes", "of 2 bytes", "of 3 bytes", "which are unmapped");
}

TEST_F(Simulation, APageMayGoOnlyOnceItsWorkIsKnownToBeFinished) {
  device.launch(a, memory, 1);
  device.synchronize(a);
  device.fill(memory + page, std::byte{1}, 1, a);
  device.unmap(memory, page);
  device.destroy_page(pages[0]);
  expect_violations();
  device.unmap(memory + page, page);
  device.drain();
  device.destroy_page(pages[1]);
  expect_violations("unmap of page 2 before a fill's write", "destroy_page of page 2 before");
}

TEST_F(Simulation, MappingsMustPair) {
  device.map(memory + page, pages);
  device.map(memory + 3 * page, pages);
  device.map(memory + 2 * page, std::array{Page{99, page}});
  device.unmap(memory, 3 * page);
  device.unmap(memory, page / 2);
  expect_violations("already mapped", "not whole pages", "never created", "not whole mapped", "not whole mapped");
  device.destroy_page(pages[0]);
  device.release_range(memory, 4 * page);
  expect_violations("while mapped", "while mapped");
}

TEST_F(Simulation, NothingMayBeUsedOrReleasedOnceItHasGone) {
  std::byte* const pinned = device.allocate(MemoryKind::pinned, 1);
  device.free(MemoryKind::device, pinned);
  expect_violations("not a live device allocation");
  device.unmap(memory, 2 * page);
  const auto release = [&] {
    device.destroy_stream(a);
    device.destroy_event(event);
    device.destroy_page(pages[0]);
    device.release_range(memory, 4 * page);
    device.free(MemoryKind::pinned, pinned);
  };
  release();
  expect_violations();
  release();
  expect_violations("destroy_stream", "destroy_event", "destroy_page", "release_range", "free");
  device.is_idle(a);
  device.wait(b, event);
  expect_violations("is_idle on a stream that was destroyed", "wait on an event that was destroyed");
}

TEST_F(Simulation, ACapturingStreamMayNotBeAskedOrOrdered) {
  const auto use = [&](StreamHandle stream) {
    device.is_idle(stream);
    device.synchronize(stream);
    device.record(event, stream);
    device.wait(stream, event);
    device.enqueue([] {}, stream);
    device.destroy_stream(stream);
  };
  device.begin_capture(a);
  EXPECT_TRUE(device.is_capturing(a));
  EXPECT_FALSE(device.is_capturing(b));
  use(b);
  expect_violations();
  use(a);
  expect_violations("is_idle on stream 1 while it is capturing", "synchronize", "record", "wait", "enqueue", "destroy");
}

TEST_F(Simulation, NoCaptureMayMeetACallOnTheWholeDevice) {
  const auto use = [&](std::byte* mapped) {
    device.record_all(event);
    device.unmap(mapped, page);
    device.free(MemoryKind::device, device.allocate(MemoryKind::device, 1));
  };
  device.begin_capture(a);
  use(memory);
  expect_violations("record_all while stream 1 is capturing", "free");
  device.end_capture(a);
  use(memory + page);
  expect_violations();
}

TEST_F(Simulation, AGraphMeetsItsAddressesWhenItIsLaunched) {
  device.begin_capture(a);
  device.fill(memory, std::byte{7}, 1, a);
  const GraphId graph = device.end_capture(a);
  EXPECT_TRUE(device.is_idle(a));

  device.launch(b, memory, 1);
  device.launch_graph(graph, b);
  device.drain();
  EXPECT_EQ(*memory, std::byte{7});
  expect_violations();
  device.launch_graph(graph, a);
  expect_violations("nothing orders");
  device.synchronize(a);
  device.unmap(memory, page);
  device.launch_graph(graph, a);
  expect_violations("unmapped");
}

}  // namespace
}  // namespace tidemark::test
