// Accesses and views on one device.

#include <algorithm>
#include <limits>
#include <optional>
#include <thread>

#include "tidemark/profiler.hpp"

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Accesses = SimulatedBuffers;

TEST_F(Accesses, EachSideIsAllocatedWhenFirstNeededAndADownloadReallyCopies) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(100);
  EXPECT_EQ(buffer.info().status, BufferStatus::unallocated);
  EXPECT_EQ(usage().reserved, 0);

  fill(buffer.overwrite(stream), 7, stream);
  EXPECT_EQ(buffer.info().status, BufferStatus::device);
  EXPECT_EQ(usage(MemoryKind::pinned).reserved, 0);
  EXPECT_TRUE(holds(buffer, 7));
  EXPECT_EQ(buffer.info().status, BufferStatus::both);
}

TEST_F(Accesses, AStaleDeviceSideIsUploadedOnceAndReadingDoesNotDirty) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 100, 1, stream);
  std::ranges::fill(buffer.overwrite(host), 2);
  for (int round = 0; round < 3; ++round) {
    EXPECT_THAT(seen_on(stream, buffer), Each(2));
    EXPECT_TRUE(holds(buffer, 2));
  }
  EXPECT_EQ(runtime.buffer_stats().uploaded_bytes, 100);
  EXPECT_EQ(runtime.buffer_stats().downloaded_bytes, 0);
}

TEST_F(Accesses, EveryTypeMakesTheRoundTrip) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const auto round_trip = [&]<class T>(T /*of*/) {
    const Buffer<T> buffer = runtime.buffer<T>(5);
    device->fill(buffer.overwrite(stream).data(), std::byte{1}, 5 * sizeof(T), stream.handle());
    EXPECT_EQ(std::ranges::count(buffer.read_bytes(host), std::byte{1}), 5 * sizeof(T));
    EXPECT_EQ(buffer.read(host).size(), 5);
  };
  std::apply([&](auto... type) { (round_trip(type), ...); }, ElementTypes{});
  EXPECT_THAT(message_of<InvalidInput>([&] { runtime.buffer<float>(1, "x").as<double>(); }),
              HasSubstr("holds f32, not f64"));
}

TEST_F(Accesses, EveryKindOfHostMemoryWorks) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (const MemoryKind kind :
       {MemoryKind::pinned, MemoryKind::write_combined, MemoryKind::pageable, MemoryKind::managed}) {
    const Bytes buffer = runtime.buffer<std::uint8_t>(3, {.zeroed = true, .host_memory = kind});
    buffer.write(host)[0] = 1;
    fill(buffer.view(1, 1).write(stream), 2, stream);
    EXPECT_THAT(seen_on_host(buffer), ElementsAre(1, 2, 0)) << to_string(kind);
    EXPECT_EQ(usage(kind).requested, 3);
    EXPECT_EQ(buffer.info().host.address == buffer.info().device.address, kind == MemoryKind::managed);
  }
  EXPECT_THROW(runtime.buffer<float>(1, {.host_memory = MemoryKind::device}), InvalidInput);
}

TEST_F(Accesses, ReadingNeverMakesASideCurrentWithoutACopy) {
  Runtime& runtime = start();
  const Bytes buffer = runtime.buffer<std::uint8_t>(10, "fresh");
  EXPECT_THAT(message_of<InvalidInput>([&] { return buffer.read(host); }),
              HasSubstr(R"("fresh" is read before anything)"));
  EXPECT_THROW(std::ignore = buffer.read(runtime.make_stream()), InvalidInput);
  EXPECT_EQ(buffer.info().status, BufferStatus::unallocated);
}

TEST_F(Accesses, APartialOverwriteOfAStaleSideKeepsTheRest) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 4, 1, stream);
  buffer.view(1, 1).overwrite(host)[0] = 2;
  fill(buffer.view(2, 1).overwrite(stream), 3, stream);
  EXPECT_THAT(seen_on_host(buffer), ElementsAre(1, 2, 3, 1));
}

TEST_F(Accesses, NestedViewsAddUpReachThePointerAndAreBounded) {
  const Buffer<float> buffer = start().buffer<float>(100, {.zeroed = true});
  const Buffer<float> inner = buffer.view(10, 50).view(5, 20);
  EXPECT_EQ(inner.offset(), 15);
  EXPECT_EQ(inner.read(host).data(), buffer.read(host).data() + 15);
  EXPECT_EQ(inner.read(host).size(), 20);
  EXPECT_EQ(inner.view(20, 0).read(host).size(), 0);

  EXPECT_THROW(inner.view(1, 20), InvalidInput);
  EXPECT_THROW(inner.view(21, 0), InvalidInput);
  EXPECT_THROW(inner.view(2, std::numeric_limits<std::size_t>::max()), InvalidInput);
}

TEST_F(Accesses, LikeGivesTheSameTypeAndLengthZeroedOrNot) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  written(runtime, 10, 9, stream);  // leaves nines where the next block will go
  const Bytes part = written(runtime, 10, 9, stream).view(2, 3);
  EXPECT_THAT(seen_on(stream, part.like({.zeroed = true})), ElementsAre(0, 0, 0));
  EXPECT_EQ(part.like().info().status, BufferStatus::unallocated);
  EXPECT_EQ(part.like().info().size, 3);
}

TEST_F(Accesses, SizesPassTwoToThe32) {
  Runtime& runtime = start({.host_limit = 8_GiB}, {.capacity = 8_GiB});
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(4_GiB + 10);
  const auto whole = buffer.overwrite(stream);
  EXPECT_EQ(whole.size(), 4_GiB + 10);
  for (const std::size_t offset : {2_GiB + 1, 4_GiB + 1}) {
    fill(buffer.view(offset, 2).write(stream), 5, stream);
    EXPECT_EQ(buffer.view(offset, 2).read(stream).data(), whole.data() + offset);
    EXPECT_THAT(seen_on(stream, buffer.view(offset, 2)), Each(5));
  }
  EXPECT_THROW(runtime.buffer<double>(std::numeric_limits<std::size_t>::max() / 4), InvalidInput);
}

TEST_F(Accesses, AHostWriteWaitsForAnUploadInFlight) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(8);
  const Bytes result = buffer.like();
  std::ranges::fill(buffer.overwrite(host), 1);
  device->copy(result.overwrite(stream).data(), buffer.read(stream).data(), 8, stream.handle());
  EXPECT_EQ(device->host_waits(), 0);

  std::ranges::fill(buffer.overwrite(host), 2);
  EXPECT_EQ(device->host_waits(), 1);
  EXPECT_TRUE(holds(result, 1));
}

TEST_F(Accesses, ReadersWaitForTheWriterAndAWriterForEveryReaderAllOnTheDevice) {
  Runtime& runtime = start();
  const std::vector streams{runtime.make_stream("a"), runtime.make_stream("b"),
                            runtime.bare_stream(StreamHandle::per_thread)};
  const Bytes buffer = runtime.buffer<std::uint8_t>(4_MiB);
  for (const Stream& writer : streams) {
    fill(buffer.overwrite(writer), 1, writer);
    for (const Stream& reader : streams)
      device->launch(reader.handle(), buffer.read(reader).data(), 4_MiB, Access::read);
  }
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Accesses, ACurrentBufferOnItsOwnStreamCostsNoDriverCall) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(100, {.zeroed = true});
  std::ignore = buffer.read(stream);
  const std::size_t calls = device->calls();
  std::ignore = buffer.read(stream);
  std::ignore = buffer.write(stream);
  std::ignore = buffer.view(1, 1).overwrite(stream);
  EXPECT_EQ(device->calls(), calls);
}

TEST_F(Accesses, ReleasingNeverBlocksAndTheMemoryWaitsForItsLastUse) {
  Runtime& runtime = start({.limit = 4_MiB});
  const Stream a = runtime.make_stream();
  const Stream b = runtime.make_stream();
  std::optional<Bytes> buffer = written(runtime, 4_MiB, 1, a);
  device->launch(b.handle(), buffer->read(b).data(), 4_MiB, Access::read);
  buffer->prefetch(host);
  const std::size_t calls = device->calls();
  buffer.reset();
  EXPECT_EQ(device->calls(), calls);
  EXPECT_EQ(usage().requested + usage(MemoryKind::pinned).requested, 0);
  busy(4_MiB, runtime.make_stream());
}

TEST_F(Accesses, TheRecordSaysWhoDidWhat) {
  Runtime& runtime = start();
  const Stream producer = runtime.make_stream("producer");
  const Bytes buffer = written(runtime, 10, 1, producer, "weights");
  const Stream consumer = runtime.make_stream("consumer");
  std::jthread{[&] { std::ignore = buffer.read(consumer); }}.join();

  const BufferInfo info = buffer.view(1, 2).info();
  EXPECT_EQ(info.label.text(), "weights");
  EXPECT_EQ(info.size, 10);
  EXPECT_EQ(info.device_name, device->info().name);
  EXPECT_EQ(info.last_writer, "producer");
  EXPECT_THAT(info.readers, ElementsAre("consumer"));
  EXPECT_THAT(info.threads, testing::SizeIs(2));
  EXPECT_GT(info.device.last_read, info.device.last_write);
  EXPECT_THAT(info.host, testing::FieldsAre(nullptr, false, 0, 0));
  EXPECT_THAT(metrics_text(), testing::ContainsRegex(R"(tidemark_buffers\{[^}]*status="device"\} 1)"));
}

TEST_F(Accesses, ABufferThatKeepsBouncingIsReportedByLine) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 100, 1, stream, "ball");
  const std::uint32_t line = std::source_location::current().line();
  const auto pull = [&](Place place) { std::ignore = buffer.write(place); };
  const auto rally = [&] {
    pull(host);
    pull(stream);
  };
  for (int round = 0; round < 3; ++round) rally();
  EXPECT_THAT(runtime.buffer_stats().bounces, testing::IsEmpty());

  rally();
  const Bounce bounce = runtime.buffer_stats().bounces.at(0);
  EXPECT_EQ(bounce.label.text(), "ball");
  EXPECT_EQ(bounce.where.line(), line + 1);
  EXPECT_EQ(bounce.bytes, 200);
}

TEST_F(Accesses, AGraphUsesABufferThroughAnAccessAroundIt) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 10, 1, stream);
  const Pin pin = buffer.pin();
  const GraphMemory memory = runtime.make_graph_memory();
  GraphId graph{};
  {
    const auto values = buffer.write(stream);
    const CaptureScope scope = memory.capture(stream);
    device->begin_capture(stream.handle());
    fill(values, 2, stream);
    graph = device->end_capture(stream.handle());
  }
  {
    const auto values = buffer.write(stream);
    device->launch_graph(graph, stream.handle());
  }
  EXPECT_TRUE(holds(buffer, 2));
}

}  // namespace
}  // namespace tidemark::test
