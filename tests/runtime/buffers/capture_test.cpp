// Buffers in graphs. The simulator reports any access that is not ordered with a launch.

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <random>
#include <tuple>
#include <vector>

#include "tidemark/workspace.hpp"

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::Each;
using testing::HasSubstr;

/// The parameter says whether captures have a scope.
class CapturedBuffers : public SimulatedBuffers, public testing::WithParamInterface<bool> {
 protected:
  GraphId capture(Runtime& runtime, const Stream& stream, const std::function<void()>& work) {
    const auto record = [&] {
      device->begin_capture(stream.handle());
      work();
      return device->end_capture(stream.handle());
    };
    if (!GetParam()) return record();
    if (!memory) memory.emplace(runtime.make_graph_memory());
    const CaptureScope scope = memory->capture(stream);
    return record();
  }

  void destroy(GraphId graph) {
    device->destroy_graph(graph);
    memory.reset();
  }

  void TearDown() override {
    memory.reset();
    SimulatedBuffers::TearDown();
  }

  void copy_on(const Stream& stream, const Bytes& from, const Bytes& to) {
    const auto source = from.read(stream);
    device->copy(to.overwrite(stream).data(), source.data(), source.size(), stream.handle());
  }

  void set_on_host(const Bytes& buffer, std::uint8_t value) {
    const auto access = buffer.overwrite(host);
    device->host_access(access.data(), access.size());
    std::ranges::fill(access, value);
  }

  Bytes on_host(Runtime& runtime, std::size_t size, std::uint8_t value) {
    const Bytes buffer = runtime.buffer<std::uint8_t>(size);
    set_on_host(buffer, value);
    return buffer;
  }

  std::optional<GraphMemory> memory;
};

INSTANTIATE_TEST_SUITE_P(, CapturedBuffers, testing::Bool(),
                         [](const auto& each) { return each.param ? "scoped" : "plain"; });

TEST_P(CapturedBuffers, EachLaunchSeesTheHostsWritesAndTheHostSeesItsResults) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes in = on_host(runtime, 100, 1);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  const GraphId graph = capture(runtime, stream, [&] { copy_on(stream, in, out); });
  for (std::uint8_t value = 1; value < 5; ++value) {
    device->launch_graph(graph, stream.handle());
    set_on_host(in, static_cast<std::uint8_t>(value + 1));
    out.prefetch(host);
    EXPECT_TRUE(holds(out, value));
  }
  device->launch_graph(graph, stream.handle());
  destroy(graph);
  EXPECT_TRUE(holds(out, 5));
}

TEST_P(CapturedBuffers, ABufferKeepsItsContentsUntilTheFirstLaunch) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 100, 1, stream);
  std::ignore = seen_on(stream, buffer);
  set_on_host(buffer, 2);
  const GraphId graph = capture(runtime, stream, [&] { fill(buffer.overwrite(stream), 3, stream); });
  EXPECT_TRUE(holds(buffer, 2));
  device->launch_graph(graph, stream.handle());
  EXPECT_TRUE(holds(buffer, 3));
}

TEST_P(CapturedBuffers, AnUploadNeedNotWaitForTheCapturingStream) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes in = on_host(runtime, 100, 1);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  copy_on(stream, in, out);
  set_on_host(in, 2);
  device->launch_graph(capture(runtime, stream, [&] { copy_on(stream, in, out); }), stream.handle());
  EXPECT_TRUE(holds(out, 2));
}

TEST_P(CapturedBuffers, OtherStreamsAreOrderedWithLaunchesWithoutBlockingTheHost) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const Bytes in = written(runtime, 100, 1, other);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  const GraphId graph = capture(runtime, stream, [&] { copy_on(stream, in, out); });

  const std::size_t waits = device->host_waits();
  std::vector<Bytes> results;
  for (std::uint8_t value = 0; value < 3; ++value) {
    fill(in.overwrite(other), value, other);
    device->launch_graph(graph, stream.handle());
    copy_on(other, out, results.emplace_back(out.like()));
  }
  EXPECT_EQ(device->host_waits(), waits);
  for (std::uint8_t value = 0; value < 3; ++value) EXPECT_TRUE(holds(results[value], value));
}

TEST_P(CapturedBuffers, TheHostFollowsLaunchesOnAnotherStream) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const Bytes in = on_host(runtime, 100, 0);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  const GraphId graph = capture(runtime, stream, [&] { copy_on(stream, in, out); });
  if (memory) memory->launch_on(other);
  for (std::uint8_t value = 1; value < 4; ++value) {
    set_on_host(in, value);
    device->launch_graph(graph, other.handle());
    EXPECT_TRUE(holds(out, value));
  }
}

TEST_P(CapturedBuffers, TemporariesShareMemoryWithEachOtherAndWithNothingElse) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  for (const std::size_t size : {1_KiB, 4_MiB}) {
    std::optional<Bytes> in = written(runtime, size, 1, stream);
    const Bytes out = runtime.buffer<std::uint8_t>(size);
    std::vector<const void*> addresses;
    const GraphId graph = capture(runtime, stream, [&] {
      for (int i = 0; i < 3; ++i) {
        const Bytes temporary = runtime.buffer<std::uint8_t>(size);
        copy_on(stream, *in, temporary);
        copy_on(stream, temporary, out);
        addresses.push_back(temporary.info().device.address);
      }
    });
    EXPECT_THAT(addresses, Each(addresses[0]));

    in.reset();
    runtime.trim();
    const std::vector others{written(runtime, size, 2, stream), written(runtime, size, 2, stream)};
    device->launch_graph(graph, stream.handle());
    EXPECT_TRUE(holds(out, 1));
    for (const Bytes& other : others) EXPECT_TRUE(holds(other, 2));
    destroy(graph);
  }
  stream.synchronize();
  runtime.trim();
  EXPECT_EQ(usage().reserved, 0);
}

TEST_P(CapturedBuffers, WhatALaunchDoesNotSetLiesApartFromTheTemporaries) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes halves = runtime.buffer<std::uint8_t>(100);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  const GraphId graph = capture(runtime, stream, [&] {
    written(runtime, 100, 9, stream);
    fill(halves.view(0, 50).overwrite(stream), 1, stream);
    copy_on(stream, on_host(runtime, 100, 2), out);
  });
  fill(halves.view(50, 50).overwrite(stream), 1, stream);
  device->launch_graph(graph, stream.handle());
  EXPECT_TRUE(holds(halves, 1));
  EXPECT_TRUE(holds(out, 2));
}

TEST_P(CapturedBuffers, ABufferStaysInPlaceForAsLongAsItsGraphLives) {
  Runtime& runtime = start({.limit = 8_MiB});
  const Stream stream = runtime.make_stream();
  const Bytes buffer = written(runtime, 6_MiB, 1, stream);
  const GraphId graph = capture(runtime, stream, [&] { fill(buffer.write(stream), 2, stream); });
  EXPECT_THAT(oom(6_MiB, stream), HasSubstr("out of memory"));
  EXPECT_THAT(message_of<InvalidInput>([&] { buffer.relocate(host); }), HasSubstr("is used by a graph"));
  EXPECT_THAT(message_of<InvalidInput>([&] { buffer.freeze(stream); }), HasSubstr("is written by a graph"));

  device->launch_graph(graph, stream.handle());
  destroy(graph);
  busy(6_MiB, stream);
  EXPECT_EQ(buffer.info().status, BufferStatus::spilled);
  EXPECT_TRUE(holds(buffer, 2));
}

TEST_P(CapturedBuffers, WhatALaunchCouldNotRepeatIsRefusedAndNothingIsLost) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  Runtime peer{device->make_peer({}), {}};
  const Bytes far = on_host(peer, 100, 1);
  const Bytes buffer = written(runtime, 100, 1, stream);
  const Workspace workspace{runtime, "w", {.initial_size = 1_MiB}};
  const WorkspaceScope cycle = workspace.enter(stream);
  const Bytes passing = written(runtime, 100, 1, stream);

  const GraphId graph = capture(runtime, stream, [&] {
    fill(buffer.write(stream), 2, stream);
    EXPECT_THAT(message_of<InvalidInput>([&] { return buffer.read(host); }), HasSubstr("during a graph capture"));
    EXPECT_THAT(message_of<InvalidInput>([&] { return buffer.read(other); }), HasSubstr("during a graph capture"));
    EXPECT_THAT(message_of<InvalidInput>([&] { return far.read(stream); }), HasSubstr("on another runtime"));
    EXPECT_THAT(message_of<InvalidInput>([&] { return passing.read(stream); }), HasSubstr("its workspace"));

    const Bytes sum = runtime.buffer<std::uint8_t>(100, {.zeroed = true, .in_workspace = false});
    EXPECT_THAT(message_of<InvalidInput>([&] { return sum.write(stream); }), HasSubstr("no launch would restore"));
    std::ignore = sum.read(stream);
    EXPECT_THAT(message_of<InvalidInput>([&] { return sum.overwrite(stream); }), HasSubstr("no launch would restore"));
  });
  EXPECT_TRUE(holds(buffer, 1));
  device->launch_graph(graph, stream.handle());
  EXPECT_TRUE(holds(buffer, 2));
  EXPECT_TRUE(holds(passing, 1));
}

TEST_P(CapturedBuffers, OneGraphReadsWhatAnotherWrites) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Bytes in = on_host(runtime, 100, 1);
  const Bytes middle = runtime.buffer<std::uint8_t>(100);
  const Bytes out = runtime.buffer<std::uint8_t>(100);
  const GraphId first = capture(runtime, stream, [&] { copy_on(stream, in, middle); });
  const GraphId second = capture(runtime, stream, [&] { copy_on(stream, middle, out); });
  for (std::uint8_t value = 2; value < 4; ++value) {
    set_on_host(in, value);
    device->launch_graph(first, stream.handle());
    device->launch_graph(second, stream.handle());
    EXPECT_TRUE(holds(out, value));
  }
}

/// Two of the buffers are a graph's, and the others compete for the little room that is left.
TEST_P(CapturedBuffers, RandomProgramsAgreeWithAModel) {
  constexpr std::size_t size = 64_KiB;
  constexpr std::size_t count = 8;
  Runtime& runtime = start({.limit = 6 * size}, {.page_size = size});
  const std::vector streams{runtime.make_stream(), runtime.make_stream(), runtime.make_stream()};
  std::vector<Bytes> buffers;
  while (buffers.size() < count) buffers.push_back(on_host(runtime, size, 0));
  std::vector<std::uint8_t> model(count);
  std::mt19937 random{1};

  for (int round = 0; round < 60; ++round) {
    const std::size_t from = random() % count;
    const std::size_t to = (from + 1 + random() % (count - 1)) % count;
    const Stream& home = streams[random() % streams.size()];
    buffers[from].prefetch(home);
    buffers[to].prefetch(home);
    const GraphId graph = capture(runtime, home, [&] { copy_on(home, buffers[from], buffers[to]); });
    for (int step = 0; step < 20; ++step) {
      const std::size_t which = std::array{from, to, random() % count}[random() % 3];
      const Stream& stream = streams[random() % streams.size()];
      const auto value = static_cast<std::uint8_t>(random());
      switch (random() % 6) {
        case 0:
          set_on_host(buffers[which], model[which] = value);
          break;
        case 1:
          fill(buffers[which].overwrite(stream), model[which] = value, stream);
          break;
        case 2:
          ASSERT_TRUE(holds(buffers[which], model[which])) << "round " << round << ", step " << step;
          break;
        case 3:
          copy_on(stream, buffers[which], buffers[(which + 1) % count]);
          model[(which + 1) % count] = model[which];
          break;
        default:
          device->launch_graph(graph, home.handle());
          model[to] = model[from];
      }
    }
    destroy(graph);
  }
  for (std::size_t i = 0; i < count; ++i) EXPECT_TRUE(holds(buffers[i], model[i]));
}

}  // namespace
}  // namespace tidemark::test
