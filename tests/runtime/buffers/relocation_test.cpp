#include <algorithm>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using Relocation = SimulatedBuffers;

TEST_F(Relocation, APrefetchHoldsUpNeitherTheHostNorTheStream) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(100);
  std::ranges::fill(buffer.overwrite(host), 3);
  buffer.prefetch(stream);
  buffer.prefetch(stream);
  EXPECT_TRUE(device->is_idle(stream.handle()));
  EXPECT_EQ(device->host_waits(), 0);

  EXPECT_THAT(seen_on(stream, buffer), Each(3));
  EXPECT_THAT(metrics_text(),
              ContainsRegex(R"(relocated_bytes_total\{[^}]*direction="upload",reason="prefetch"\} 100)"));
  EXPECT_EQ(runtime.buffer_stats().uploaded_bytes, 100);
}

TEST_F(Relocation, RelocatingGivesUpTheOtherSideWithoutBlocking) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 100, 4, stream);
  buffer.relocate(host);
  EXPECT_EQ(buffer.info().status, BufferStatus::host);
  EXPECT_EQ(usage().requested, 0);

  buffer.relocate(stream);
  EXPECT_EQ(buffer.info().status, BufferStatus::device);
  EXPECT_EQ(usage(MemoryKind::pinned).requested, 0);
  EXPECT_EQ(device->host_waits(), 0);
  EXPECT_TRUE(holds(buffer, 4));
}

TEST_F(Relocation, ABufferFollowsItsAccessesToAPeer) {
  Runtime& runtime = start();
  const std::shared_ptr<Simulator> peer = device->make_peer({});
  Runtime second{peer, {}};
  const Stream here = runtime.make_stream();
  const Stream there = second.make_stream();
  const Bytes buffer = written(runtime, 4_MiB, 5, here);

  peer->fill(buffer.view(0, 1).write(there).data(), std::byte{6}, 1, there.handle());
  EXPECT_EQ(buffer.info().device_name, peer->info().name);
  EXPECT_EQ(second.buffer_stats().peer_bytes, 4_MiB);
  EXPECT_EQ(usage().requested, 0);
  busy(4_MiB, here);  // takes the memory that the copy has yet to read
  EXPECT_EQ(device->host_waits() + peer->host_waits(), 0);

  EXPECT_THAT(seen_on(here, buffer.view(0, 2)), testing::ElementsAre(6, 5));
  EXPECT_EQ(second.stats().bytes.requested, 0);
}

TEST_F(Relocation, BetweenDevicesThatAreNotPeersItGoesThroughTheHost) {
  Runtime& runtime = start();
  Runtime other{make_host_device(64_MiB), {}};
  const Bytes buffer = written(runtime, 100, 7, runtime.make_stream());
  buffer.relocate(other.make_stream());
  EXPECT_EQ(buffer.info().status, BufferStatus::device);
  EXPECT_THAT(seen_on(runtime.make_stream(), buffer), Each(7));
}

TEST_F(Relocation, AMoveThatDoesNotFitLeavesTheBufferWhereItWas) {
  Runtime& runtime = start();
  Runtime small{device->make_peer({}), {.limit = 2_MiB}};
  const Bytes buffer = written(runtime, 4_MiB, 8, runtime.make_stream());
  EXPECT_THROW(std::ignore = buffer.read(small.make_stream()), OutOfMemory);
  EXPECT_THROW(std::ignore = buffer.overwrite(small.make_stream()), OutOfMemory);
  EXPECT_TRUE(holds(buffer, 8));
}

TEST_F(Relocation, APinnedBufferStaysPut) {
  Runtime& runtime = start();
  Runtime second{device->make_peer({}), {}};
  const Bytes buffer = written(runtime, 100, 1, runtime.make_stream());
  const Pin pin = buffer.pin();
  EXPECT_THAT(message_of<InvalidInput>([&] { buffer.relocate(host); }), HasSubstr("is pinned"));
  EXPECT_THAT(message_of<InvalidInput>([&] { buffer.prefetch(second.make_stream()); }), HasSubstr("is pinned"));
}

TEST_F(Relocation, AConstantIsUploadedOnceAndNeverWrittenOrSpilled) {
  Runtime& runtime = start({.limit = 4_MiB});
  const Stream stream = runtime.make_stream();
  const Bytes buffer = runtime.buffer<std::uint8_t>(4_MiB);
  EXPECT_THROW(buffer.freeze(stream), InvalidInput);
  std::ranges::fill(buffer.overwrite(host), 9);
  buffer.freeze(stream);

  EXPECT_EQ(buffer.info().status, BufferStatus::constant);
  EXPECT_THAT(message_of<InvalidInput>([&] { return buffer.overwrite(host); }), HasSubstr("is constant"));
  EXPECT_THROW(std::ignore = buffer.write(stream), InvalidInput);
  EXPECT_THAT(oom(2_MiB, stream), HasSubstr("live blocks"));
  EXPECT_THAT(seen_on(stream, buffer.view(0, 10)), Each(9));
  EXPECT_EQ(runtime.buffer_stats().uploaded_bytes, 4_MiB);
}

}  // namespace
}  // namespace tidemark::test
