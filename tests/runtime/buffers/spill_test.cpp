#include <algorithm>
#include <optional>

#include "tidemark/profiler.hpp"

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::size_t unit = 2_MiB;

class Spilling : public SimulatedBuffers {
 protected:
  /// Buffers that hold 0, 1, 2 and so on, written in that order.
  std::vector<Bytes> numbered(Runtime& runtime, std::size_t count, const Stream& stream) {
    std::vector<Bytes> buffers;
    while (buffers.size() < count)
      buffers.push_back(written(runtime, unit, static_cast<std::uint8_t>(buffers.size()), stream));
    return buffers;
  }

  void expect_numbered(const std::vector<Bytes>& buffers) {
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      EXPECT_TRUE(holds(buffers[index], static_cast<std::uint8_t>(index))) << index;
    }
  }

  static std::vector<bool> spilled_of(const std::vector<Bytes>& buffers) {
    std::vector<bool> flags;
    flags.reserve(buffers.size());
    for (const Bytes& buffer : buffers) flags.push_back(buffer.info().status == BufferStatus::spilled);
    return flags;
  }
};

TEST_F(Spilling, TheLeastRecentlyUsedGoesFirstAndNobodyBlocks) {
  Runtime& runtime = start({.limit = 3 * unit});
  const Stream stream = runtime.make_stream();
  const std::vector<Bytes> buffers = numbered(runtime, 3, stream);
  std::ignore = buffers[0].read(stream);

  const Bytes newcomer = written(runtime, unit, 9, stream);
  EXPECT_THAT(spilled_of(buffers), ElementsAre(false, true, false));
  std::ignore = buffers[1].read(stream);
  EXPECT_THAT(spilled_of(buffers), ElementsAre(false, false, true));
  EXPECT_EQ(device->host_waits(), 0);
  EXPECT_EQ(runtime.stats().ooms, 0);
  EXPECT_THAT(metrics_text(), ContainsRegex(R"(tidemark_relocations_total\{[^}]*reason="refetch"\} 1)"));
  expect_numbered(buffers);
}

TEST_F(Spilling, ARawBlockSpillsNoMoreThanItNeedsAndACleanBufferNeedsNoCopy) {
  Runtime& runtime = start({.limit = 4 * unit});
  const Stream stream = runtime.make_stream();
  const std::vector<Bytes> buffers = numbered(runtime, 4, stream);
  expect_numbered(buffers);

  const Allocation raw = busy(2 * unit, stream);
  EXPECT_THAT(spilled_of(buffers), ElementsAre(true, true, false, false));
  EXPECT_EQ(runtime.buffer_stats().downloaded_bytes, 4 * unit);
  EXPECT_EQ(runtime.buffer_stats().spilled_bytes, 2 * unit);
  EXPECT_THAT(metrics_text(), ContainsRegex(R"(tidemark_spills_total\{[^}]*reason="raw",state="clean"\} 2)"));
}

TEST_F(Spilling, WhatIsOpenOrPinnedNeverMoves) {
  Runtime& runtime = start({.limit = 3 * unit});
  const Stream stream = runtime.make_stream();
  const std::vector<Bytes> buffers = numbered(runtime, 3, stream);
  const auto open = buffers[0].read(stream);
  std::optional<Pin> pin = buffers[1].pin();

  EXPECT_THAT(oom(2 * unit, stream), HasSubstr("live blocks"));
  EXPECT_THAT(spilled_of(buffers), ElementsAre(false, false, true));
  pin.reset();
  EXPECT_NO_THROW(busy(2 * unit, stream));
  expect_numbered(buffers);
}

TEST_F(Spilling, ABufferThatSeveralStreamsReadIsReplacedWithoutBlocking) {
  Runtime& runtime = start({.limit = unit});
  const std::vector streams{runtime.make_stream(), runtime.make_stream()};
  const Bytes buffer = written(runtime, unit, 1, streams[0]);
  for (const Stream& reader : streams) device->launch(reader.handle(), buffer.read(reader).data(), unit, Access::read);
  busy(unit, runtime.make_stream());
  EXPECT_EQ(device->host_waits(), 0);
}

TEST_F(Spilling, ADownloadDoesNotWaitForUploadsThatCameLater) {
  Runtime& runtime = start({.limit = 4 * unit});
  const Stream stream = runtime.make_stream();
  std::vector<Bytes> buffers;
  while (buffers.size() < 5)
    std::ranges::fill(buffers.emplace_back(runtime.buffer<std::uint8_t>(unit)).overwrite(host), 1);
  bool second_kernel_ran = false;
  for (const Bytes& buffer : buffers) {
    fill(buffer.write(stream), 2, stream);
    if (&buffer == &buffers[1]) device->enqueue([&] { second_kernel_ran = true; }, stream.handle());
  }
  // The simulator runs only what this needs: the first upload, the first kernel, and the download.
  EXPECT_TRUE(holds(buffers[0], 2));
  EXPECT_FALSE(second_kernel_ran);
  stream.synchronize();
}

TEST_F(Spilling, AtTheHostLimitCopiesThatTheDeviceAlsoHasMakeWay) {
  Runtime& runtime = start({.limit = 3 * unit, .host_limit = 2 * unit});
  const Stream stream = runtime.make_stream();
  const std::vector<Bytes> buffers = numbered(runtime, 4, stream);
  for (int round = 0; round < 2; ++round) {
    for (std::size_t index = 0; index < buffers.size(); ++index) {
      EXPECT_EQ(seen_on(stream, buffers[index].view(unit - 1, 1)).at(0), index);
    }
  }
  EXPECT_EQ(runtime.stats(MemoryKind::pinned).peak_reserved, 2 * unit);
}

TEST_F(Spilling, ConstantsGiveUpTheirHostCopiesToo) {
  Runtime& runtime = start({.host_limit = 2 * unit});
  const Stream stream = runtime.make_stream();
  std::vector<Bytes> constants;
  for (std::uint8_t value = 0; value < 5; ++value) {
    std::ranges::fill(constants.emplace_back(runtime.buffer<std::uint8_t>(unit)).overwrite(host), value);
    constants.back().freeze(stream);
  }
  expect_numbered(constants);
}

TEST_F(Spilling, WithDeviceAndHostBothFullItIsAnOomThatLosesNothing) {
  Runtime& runtime = start({.limit = 2 * unit, .host_limit = 2 * unit});
  const Stream stream = runtime.make_stream();
  std::vector<Bytes> buffers = numbered(runtime, 4, stream);
  EXPECT_THAT(
      message_of<OutOfMemory>([&] { written(runtime, unit, 4, stream); }),
      AllOf(HasSubstr("of device memory"), HasSubstr("spilling     failed for buffer"), HasSubstr("of pinned memory")));
  EXPECT_EQ(runtime.stats(MemoryKind::pinned).ooms, 1);

  expect_numbered({buffers[0], buffers[1]});
  EXPECT_EQ(seen_on(stream, buffers[2]).back(), 2);
  EXPECT_EQ(seen_on(stream, buffers[3]).back(), 3);
}

TEST_F(Spilling, AFailureMidSpillKeepsTheDataAndSaysWhatHappened) {
  std::vector<std::string> errors;
  for (std::size_t call = 1; !HasFailure(); ++call) {
    Runtime& runtime = start({.limit = unit});
    const Stream stream = runtime.make_stream();
    const Bytes victim = written(runtime, unit, 1, stream, "victim");
    device->fail_call(call);
    try {
      runtime.allocate(unit, stream).reset();
    } catch (const SystemError& error) {
      errors.emplace_back(error.what());
    }
    const bool fired = device->failure_fired();
    device->fail_call(0);
    EXPECT_TRUE(holds(victim, 1));
    EXPECT_NO_THROW(busy(unit, stream));
    EXPECT_THAT(device->violations(), testing::IsEmpty()) << "call " << call;
    if (!fired) break;
  }
  for (const char* call : {"copy", "allocate"}) {
    EXPECT_THAT(errors, testing::Contains(AllOf(HasSubstr(R"(cannot spill buffer "victim", which keeps its data)"),
                                                HasSubstr(call))));
  }
}

}  // namespace
}  // namespace tidemark::test
