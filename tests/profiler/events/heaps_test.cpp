// What is rebuilt from the events must be what the allocator says of itself.

#include <array>
#include <future>
#include <latch>
#include <map>
#include <memory>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/workspace.hpp"

#include "profiler/events/reader.hpp"
#include "runtime/allocator/random_program.hpp"

namespace tidemark::test {
namespace {

class RecordedHeaps : public RecordingTest {
 protected:
  void start() {
    reader.reset();
    profiler.reset();
    profiler = std::make_unique<Profiler>(ProfilerOptions{.record = path});
    reader = std::make_unique<Reader>(path);
  }

  std::unique_ptr<Profiler> profiler;
  std::unique_ptr<Reader> reader;
};

TEST_F(RecordedHeaps, FollowsRandomProgramsFromTheStartOrFromLater) {
  // The seeds choose between the backings, tight and loose limits, and a bound on the cache.
  for (unsigned seed = 0; seed < 12 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    profiler.reset();
    const int first_step = seed < 6 ? 0 : 200;
    // The larger device has blocks that are worth stitching.
    const Simulator::Options hardware{.capacity = seed % 6 == 0 ? 32_GiB : 1_GiB};
    RandomProgram program{std::make_shared<Simulator>(hardware), seed};
    for (int step = 0; step < 600 && !HasFailure(); ++step) {
      if (step == first_step) start();
      if (step >= first_step && step % 100 == 0) expect_same_figures(reader->catch_up(), program.runtime());
      program.step();
    }
    program.finish();
    expect_same_figures(reader->catch_up(), program.runtime());
    EXPECT_EQ(reader->read().dropped(), 0);
  }
}

TEST_F(RecordedHeaps, HaveWhatIsOffTheDeviceAndTheLimitInForceFromTheStartOrFromLater) {
  std::array<char, 4096> memory{};
  const events::HeapReporter reporter{{"own:0", MemoryKind::device, 100}, [&] {
                                        events::HeapSnapshot snapshot{events::Moment::now()};
                                        snapshot.mappings = {{memory.data(), memory.size()}};
                                        snapshot.on_host = {{memory.data(), 1024}};
                                        snapshot.asleep = {{&memory[2048], 512}};
                                        snapshot.offloaded = 64;
                                        return snapshot;
                                      }};
  reporter.limit_changed(200);
  start();
  const recording::HeapFigures first = figures_of(reader->catch_up());
  EXPECT_EQ(first.heap.limit, 200);
  EXPECT_EQ(first.off_device, (recording::OffDevice{.overflowed = 1024, .asleep = 512, .offloaded = 64}));

  reporter.limit_changed(300);
  reporter.offloaded(128);
  reporter.relocated(memory.data(), 256, Residency::device);
  reporter.moved({.kind = events::Move::Kind::bring_back, .owner = {"weights"}, .bytes = 256});
  const recording::HeapModel& model = reader->catch_up();
  EXPECT_EQ(figures_of(model).heap.limit, 300);
  EXPECT_EQ(figures_of(model).off_device.overflowed, 768);
  EXPECT_EQ(figures_of(model).peak_overflow, 1024 + 128);
  ASSERT_EQ(model.moves().size(), 1);
  EXPECT_EQ(model.text(model.origin(model.moves()[0].owner).label), "weights");
  EXPECT_EQ(model.origin(model.moves()[0].cause).line, 0);
}

void expect_same_buffers(const recording::HeapModel& model, const std::vector<AnyBuffer>& buffers) {
  using Facts = std::tuple<std::string_view, std::uint64_t, bool, std::uint64_t, bool>;
  std::map<std::uint64_t, Facts> recorded;
  model.for_each_buffer([&](const recording::BufferRecord& record) {
    const recording::BufferChanged& state = record.state;
    recorded[state.id] = {model.text(state.status), state.on_host.address, state.on_host.current,
                          state.on_device.address, state.on_device.current};
  });
  std::map<std::uint64_t, Facts> actual;
  for (const AnyBuffer& buffer : buffers) {
    const BufferInfo info = buffer.info();
    actual[info.id] = {to_string(info.status), reinterpret_cast<std::uintptr_t>(info.host.address), info.host.current,
                       reinterpret_cast<std::uintptr_t>(info.device.address), info.device.current};
  }
  EXPECT_EQ(recorded, actual);
}

AnyBuffer random_buffer(Runtime& runtime, std::mt19937& random) {
  constexpr std::array kinds{MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::managed, MemoryKind::pageable};
  const BufferOptions options{.zeroed = true, .host_memory = kinds[random() % kinds.size()]};
  return runtime.buffer(ElementType::u8, 1 + (random() % 1_MiB), options);
}

void use_at_random(Runtime& runtime, AnyBuffer& buffer, const Stream& stream, std::mt19937& random) {
  const Place place = random() % 3 == 0 ? Place{host} : Place{stream};
  const auto choice = random() % 9;
  if (choice < 4) static_cast<void>(buffer.read_bytes(place));
  if (choice > 3 && choice < 7) static_cast<void>(buffer.write_bytes(place));
  if (choice == 7) buffer.relocate(place);
  if (choice == 8) buffer = random_buffer(runtime, random);
}

TEST_F(RecordedHeaps, FollowsBuffersOfEveryKindAsTheyAreMovedAndSpilled) {
  for (const Backing backing : {Backing::pages, Backing::segments}) {
    profiler.reset();
    Runtime runtime{make_host_device(1_GiB), {.limit = 4_MiB, .backing = backing}};
    const Stream stream = runtime.make_stream();
    const Workspace workspace{runtime, "cycle"};
    std::mt19937 random{7};
    std::vector<AnyBuffer> buffers;
    while (buffers.size() < 20) buffers.push_back(random_buffer(runtime, random));

    for (int round = 0; round < 8; ++round) {
      for (int step = 0; step < 40; ++step) use_at_random(runtime, buffers[random() % buffers.size()], stream, random);
      {
        const WorkspaceScope scope = workspace.enter(stream);
        static_cast<void>(runtime.buffer<float>(100).overwrite(stream));
      }
      if (round == 0) start();
      expect_same_figures(reader->catch_up(), runtime);
      expect_same_buffers(reader->read(), buffers);
    }
    EXPECT_GT(runtime.buffer_stats().spills, 0);
  }
}

TEST_F(RecordedHeaps, MoreBuffersThanOneSnapshotHoldsAllArrive) {
  const auto count_buffers = [](const recording::HeapModel& model) {
    std::size_t count = 0;
    model.for_each_buffer([&](const recording::BufferRecord& /*record*/) { ++count; });
    return count;
  };
  Runtime runtime{make_host_device(1_GiB), {}};
  std::vector<AnyBuffer> buffers;
  while (buffers.size() < 60'000) buffers.push_back(runtime.buffer(ElementType::u8, 1));
  start();
  reader->read_until([&](const recording::HeapModel& model) { return count_buffers(model) == buffers.size(); });

  buffers.clear();
  EXPECT_EQ(count_buffers(reader->catch_up()), 0);
  EXPECT_EQ(reader->read().dropped(), 0);
}

TEST_F(RecordedHeaps, SixteenThreadsRecyclingAddressesRaiseNoAlarm) {
  Runtime runtime{make_host_device(1_GiB), {}};
  const Stream shared = runtime.make_stream();
  std::atomic<int> rounds = 0;
  std::atomic<bool> stop = false;
  std::vector<std::jthread> threads(16);
  for (std::size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::jthread([&, bytes = i % 2 == 0 ? 512 : 2_MiB] {
      for (; !stop; ++rounds) runtime.free_raw(runtime.allocate_raw(bytes, shared));
    });
  }
  // So the snapshot too is taken among them.
  start();
  for (const int enough = rounds + 30'000; rounds < enough;) std::this_thread::yield();
  stop = true;
  threads.clear();

  const recording::HeapFigures figures = figures_of(reader->catch_up());
  EXPECT_EQ(figures.unmatched, 0);
  EXPECT_EQ(figures.bytes, runtime.stats().bytes);
  EXPECT_EQ(figures.allocations, rounds);
  EXPECT_EQ(figures.frees, rounds);
}

TEST_F(RecordedHeaps, DropsAreCountedAndASnapshotPutsTheHeapRight) {
  Runtime runtime{make_host_device(1_GiB), {}};
  const Stream stream = runtime.make_stream();
  Allocation freed_unseen = runtime.allocate(100, stream);
  std::vector<AnyBuffer> buffers{runtime.buffer<float>(10), runtime.buffer<float>(20)};

  // The recorder is held up in the last of its opening snapshots.
  std::latch held_up{1};
  std::latch released{1};
  const events::HeapReporter obstacle{{}, [&] {
                                        if (!held_up.try_wait()) held_up.count_down();
                                        released.wait();
                                        return events::HeapSnapshot{events::Moment::now()};
                                      }};
  auto started = std::async(std::launch::async, [&] { start(); });
  held_up.wait();
  const Allocation seen = runtime.allocate(200, stream, "seen");
  constexpr std::uint64_t flood = 1'300'000;  // they are 104 bytes each, and the queues hold 128 MiB
  const events::Stopwatch stopwatch;
  for (std::uint64_t i = 0; i < flood; ++i) stopwatch.report({});
  freed_unseen.reset();
  buffers[0] = runtime.buffer<float>(30);
  const Allocation unseen = runtime.allocate(300, stream, "unseen");
  released.count_down();
  started.get();

  const recording::HeapModel& model = reader->catch_up();
  EXPECT_GT(model.dropped(), 4);
  expect_same_figures(model, runtime);
  expect_same_buffers(model, buffers);
  EXPECT_NE(model.origin(block_of(model, "seen").block.origin).thread, 0);
  EXPECT_EQ(block_of(model, "unseen").block.bytes, 300);
}

TEST_F(RecordedHeaps, WhatAnEarlierRecordingLeftUnreadIsNoPartOfTheNext) {
  Runtime runtime{make_host_device(1_GiB), {}};
  for (int round = 0; round < 10 && !HasFailure(); ++round) {
    start();
    expect_same_buffers(reader->catch_up(), {});

    std::latch busy{1};
    const std::jthread worker{[&](const std::stop_token& stop) {
      AnyBuffer latest = runtime.buffer<float>(1);
      busy.count_down();
      while (!stop.stop_requested()) latest = runtime.buffer<float>(1);
    }};
    busy.wait();
    profiler.reset();
  }
}

TEST_F(RecordedHeaps, ThreadsThatHaveEndedHoldNoPages) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "a sanitizer needs too much memory for each thread";
#endif
  start();
  {
    constexpr int crowd = 2100;  // more than there are pages
    std::latch reported{crowd};
    std::vector<std::jthread> threads(crowd);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        events::Stopwatch{}.report({});
        reported.arrive_and_wait();
      }};
    }
  }
  const std::uint64_t dropped = reader->catch_up().dropped();
  NoisyHeap heap;
  heap.churn(5000);
  EXPECT_EQ(reader->catch_up().dropped(), dropped);
}

TEST_F(RecordedHeaps, AWorkspaceThatMayNotOverflowHasItsOomWrittenOut) {
  start();
  Runtime runtime{make_host_device(1_GiB), {}};
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "tight", {.initial_size = 1_MiB, .overflow = WorkspacePolicy::Overflow::fail}};
  const WorkspaceScope scope = workspace.enter(stream);
  EXPECT_THROW(static_cast<void>(scope.allocate(8_MiB)), OutOfMemory);

  const recording::HeapModel& model = reader->read();
  ASSERT_EQ(model.oom_events().size(), 1);
  EXPECT_EQ(model.oom_events()[0].what.bytes, 8_MiB);
  EXPECT_EQ(model.text(model.origin(model.oom_events()[0].what.origin).label), "tight");
}

TEST_F(RecordedHeaps, ARuntimeThatHasGoneLeavesOnlyItsLeaksAndItsLastFigures) {
  start();
  {
    Runtime runtime{make_host_device(1_GiB), {}};
    const Stream stream = runtime.make_stream();
    const Allocation block = runtime.allocate(8_MiB, stream);
    static_cast<void>(runtime.allocate_raw(1000, stream));
  }
  const recording::HeapModel& model = reader->catch_up();
  EXPECT_EQ(figures_of(model).bytes, (Ledger{.reserved = 1024, .requested = 1000, .padding = 24}));
  const auto counted = std::ranges::find(model.series(), "tidemark_allocations_total", &recording::Series::metric);
  ASSERT_NE(counted, model.series().end());
  EXPECT_EQ(model.value(counted->id), 2);
}

}  // namespace
}  // namespace tidemark::test
