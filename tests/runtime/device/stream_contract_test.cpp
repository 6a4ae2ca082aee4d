#include <span>
#include <thread>

#include "runtime/device/fixture.hpp"

namespace tidemark::test {
namespace {

constexpr std::size_t size = 4_KiB;

TEST_P(Contract, AStreamWithNoWorkIsIdleAndNotCapturing) {
  for (const StreamHandle stream : {make_stream(), StreamHandle::per_thread, StreamHandle::process_default}) {
    device->synchronize(stream);
    EXPECT_TRUE(device->is_idle(stream));
    EXPECT_FALSE(device->is_capturing(stream));
  }
}

TEST_P(Contract, AStreamRunsItsWorkLaterAndInOrder) {
  for (const StreamHandle stream : {make_stream(), StreamHandle::per_thread, StreamHandle::process_default}) {
    std::string order;
    Gate gate{*device, stream};
    for (const char letter : {'a', 'b', 'c'}) device->enqueue([&order, letter] { order += letter; }, stream);
    EXPECT_FALSE(device->is_idle(stream));
    EXPECT_EQ(order, "");
    gate.open();
    device->synchronize(stream);
    EXPECT_EQ(order, "abc");
    EXPECT_TRUE(device->is_idle(stream));
  }
}

TEST_P(Contract, AFunctionIsDestroyedOnceItHasRun) {
  const StreamHandle stream = make_stream();
  const auto captured = std::make_shared<int>();
  device->enqueue([captured] {}, stream);
  device->synchronize(stream);
  EXPECT_EQ(captured.use_count(), 1);
}

TEST_P(Contract, AStreamIsNotHeldUpByAnother) {
  const StreamHandle stream = make_stream();
  std::byte* const memory = make_memory(MemoryKind::device, size);
  for (const StreamHandle held : {make_stream(), StreamHandle::per_thread, StreamHandle::process_default}) {
    Gate gate{*device, held};
    device->fill(memory, std::byte{1}, size, stream);
    device->synchronize(stream);
    EXPECT_FALSE(device->is_idle(held));
    gate.open();
    device->synchronize(held);
  }
}

TEST_P(Contract, EachThreadHasItsOwnPerThreadStream) {
  const Gate gate{*device, StreamHandle::per_thread};
  std::thread{[&] { EXPECT_TRUE(device->is_idle(StreamHandle::per_thread)); }}.join();
  EXPECT_FALSE(device->is_idle(StreamHandle::per_thread));
}

TEST_P(Contract, AllThreadsShareTheProcessDefaultStream) {
  const Gate gate{*device, StreamHandle::process_default};
  std::thread{[&] { EXPECT_FALSE(device->is_idle(StreamHandle::process_default)); }}.join();
}

TEST_P(Contract, AStreamDoesNotInheritTheWorkOfOneDestroyed) {
  const StreamHandle old = device->create_stream();
  const Gate gate{*device, old};
  device->destroy_stream(old);
  EXPECT_TRUE(device->is_idle(make_stream()));
}

TEST_P(Contract, AnEventNeverRecordedIsDoneAndHoldsNothingUp) {
  const StreamHandle stream = make_stream();
  const EventHandle event = make_event();
  EXPECT_TRUE(device->is_done(event));
  device->synchronize(event);
  device->wait(stream, event);
  device->synchronize(stream);
  EXPECT_TRUE(device->is_idle(stream));
}

TEST_P(Contract, AnEventStandsForTheWorkBeforeIt) {
  const StreamHandle stream = make_stream();
  const EventHandle before = make_event();
  const EventHandle after = make_event();
  device->record(before, stream);
  Gate gate{*device, stream};
  device->record(after, stream);

  device->synchronize(before);
  EXPECT_TRUE(device->is_done(before));
  EXPECT_FALSE(device->is_done(after));
  gate.open();
  device->synchronize(after);
  EXPECT_TRUE(device->is_done(after));
}

TEST_P(Contract, AnEventOutlivesItsStream) {
  const EventHandle event = make_event();
  const StreamHandle stream = device->create_stream();
  Gate gate{*device, stream};
  device->record(event, stream);
  device->destroy_stream(stream);
  EXPECT_FALSE(device->is_done(event));
  gate.open();
  device->synchronize(event);
  EXPECT_TRUE(device->is_done(event));
}

TEST_P(Contract, TimingEventsSpanTheWorkBetweenThem) {
  constexpr std::chrono::milliseconds pause{5};
  const StreamHandle stream = make_stream();
  const EventHandle start = device->create_timing_event();
  const EventHandle stop = device->create_timing_event();
  device->record(start, stream);
  device->synchronize(start);
  device->enqueue([pause] { std::this_thread::sleep_for(pause); }, stream);
  device->record(stop, stream);
  device->synchronize(stop);
  EXPECT_GE(device->elapsed(start, stop), GetParam() == "simulator" ? 0 * pause : pause);
  device->destroy_event(start);
  device->destroy_event(stop);
}

TEST_P(Contract, AWaitSurvivesRerecordingAndDestroyingTheEvent) {
  const StreamHandle producer = make_stream();
  const StreamHandle consumer = make_stream();
  const StreamHandle idle = make_stream();
  std::byte* const memory = make_memory(MemoryKind::device, size);
  const std::span result{make_memory(MemoryKind::pinned, size), size};
  const EventHandle event = device->create_event();
  write(memory, size, 1);

  Gate gate{*device, producer};
  device->fill(memory, std::byte{2}, size, producer);
  device->record(event, producer);
  device->wait(consumer, event);
  device->copy(result.data(), memory, size, consumer);
  device->record(event, idle);
  device->synchronize(event);
  device->destroy_event(event);
  EXPECT_FALSE(device->is_idle(consumer));

  gate.open();
  device->synchronize(consumer);
  EXPECT_THAT(result, AllAre(2));
}

TEST_P(Contract, AnEventCoversWhatItsStreamWaitsFor) {
  const StreamHandle first = make_stream();
  const StreamHandle second = make_stream();
  const EventHandle relay = make_event();
  const EventHandle end = make_event();
  const Gate gate{*device, first};
  device->record(relay, first);
  device->wait(second, relay);
  device->record(end, second);
  EXPECT_FALSE(device->is_done(end));
}

TEST_P(Contract, RecordAllCoversADestroyedStream) {
  const EventHandle event = make_event();
  std::byte* const memory = make_memory(MemoryKind::device, size);
  const StreamHandle stream = device->create_stream();
  Gate gate{*device, stream};
  device->fill(memory, std::byte{3}, size, stream);
  device->destroy_stream(stream);

  device->record_all(event);
  EXPECT_FALSE(device->is_done(event));
  gate.open();
  device->synchronize(event);
  EXPECT_THAT(read(memory, size), AllAre(3));
}

TEST_P(Contract, RecordAllCoversTheStreamOfAThreadThatHasExited) {
  const EventHandle event = make_event();
  std::byte* const memory = make_memory(MemoryKind::device, size);
  std::unique_ptr<Gate> gate;
  std::thread{[&] {
    gate = std::make_unique<Gate>(*device, StreamHandle::per_thread);
    device->fill(memory, std::byte{4}, size, StreamHandle::per_thread);
  }}.join();

  device->record_all(event);
  EXPECT_FALSE(device->is_done(event));
  gate->open();
  device->synchronize(event);
  EXPECT_THAT(read(memory, size), AllAre(4));
}

TEST_P(Contract, AStreamCanWaitForRecordAll) {
  const StreamHandle producer = make_stream();
  const StreamHandle consumer = make_stream();
  const EventHandle event = make_event();
  std::byte* const memory = make_memory(MemoryKind::device, size);
  const std::span result{make_memory(MemoryKind::pinned, size), size};
  Gate gate{*device, producer};
  device->fill(memory, std::byte{5}, size, producer);
  device->record_all(event);
  device->wait(consumer, event);
  device->copy(result.data(), memory, size, consumer);
  EXPECT_FALSE(device->is_idle(consumer));

  gate.open();
  device->synchronize(consumer);
  EXPECT_THAT(result, AllAre(5));
}

TEST_P(Contract, RecordAllIsDoneAtOnceOnAnIdleDevice) {
  const EventHandle event = make_event();
  write(make_memory(MemoryKind::device, size), size, 1);
  EXPECT_TRUE(device->record_all(event));
  EXPECT_TRUE(device->is_done(event));
}

TEST_P(Contract, AStreamsIdIsNeverReusedThoughItsHandleIs) {
  const StreamHandle first = device->create_stream();
  const std::uint64_t id = device->stream_id(first);
  EXPECT_EQ(device->capture_of(first), CaptureId::none);
  EXPECT_EQ(device->stream_id(first), id);
  device->destroy_stream(first);
  EXPECT_NE(device->stream_id(make_stream()), id);

  const std::uint64_t own = device->stream_id(StreamHandle::per_thread);
  std::thread{[&] { EXPECT_NE(device->stream_id(StreamHandle::per_thread), own); }}.join();
}

TEST_P(Contract, RecordAllLeavesOutLaterWork) {
  const StreamHandle stream = make_stream();
  const EventHandle event = make_event();
  device->record_all(event);
  const Gate gate{*device, stream};
  device->synchronize(event);
  EXPECT_FALSE(device->is_idle(stream));
}

TEST_P(Contract, PagesComeAndGoWhileAStreamIsHeldUp) {
  const StreamHandle stream = make_stream();
  std::byte* const range = make_range(1);
  const Gate gate{*device, stream};
  const Page handle = device->create_page(page);
  device->map(range, {&handle, 1});
  device->unmap(range, page);
  device->destroy_page(handle);
  EXPECT_FALSE(device->is_idle(stream));
}

TEST_P(Contract, ThreadsWorkAtOnce) {
  constexpr std::size_t count = 4;
  std::byte* const range = make_range(count);
  const auto work = [&](std::byte* start, std::byte value) {
    for (int round = 0; round < 10; ++round) {
      const StreamHandle stream = device->create_stream();
      const EventHandle event = device->create_event();
      const Page handle = device->create_page(page);
      std::vector<std::byte> result(size);
      device->map(start, {&handle, 1});
      device->fill(start, value, size, stream);
      device->copy(result.data(), start, size, stream);
      device->record(event, stream);
      device->destroy_stream(stream);
      device->synchronize(event);
      EXPECT_THAT(result, AllAre(std::to_integer<int>(value)));
      device->unmap(start, page);
      device->destroy_page(handle);
      device->destroy_event(event);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::size_t i = 0; i < count; ++i) threads.emplace_back(work, range + i * page, static_cast<std::byte>(i + 1));
}

}  // namespace
}  // namespace tidemark::test
