#include <utility>

#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Options = Simulated;

static_assert(!std::is_convertible_v<double, Limit>, "a share must not pass for a number of bytes");

TEST_F(Options, ALimitIsBytesOrAShareAndNeverMoreThanTheDevice) {
  EXPECT_EQ(start().stats().limit, 1_GiB);
  EXPECT_EQ(start({.limit = 100_MiB}).stats().limit, 100_MiB);
  EXPECT_EQ(start({.limit = Limit::share(0.25)}).stats().limit, 256_MiB);
  EXPECT_EQ(start({.limit = Limit::parse("12.5%")}).stats().limit, 128_MiB);
  EXPECT_EQ(start({.limit = Limit::parse("0.3GB")}).stats().limit, 300'000'000);
  EXPECT_EQ(start({.limit = 5_GiB}).stats().limit, 1_GiB);
}

TEST_F(Options, CodeWinsOverTheEnvironment) {
  const ScopedVariable limit{"TIDEMARK_LIMIT", "50%"};
  const ScopedVariable host_limit{"TIDEMARK_HOST_LIMIT", "64MiB"};
  EXPECT_EQ(start().stats().limit, 512_MiB);
  EXPECT_EQ(start({.limit = 8_MiB}).stats().limit, 8_MiB);
  EXPECT_EQ(start().stats(MemoryKind::pinned).limit, 64_MiB);
}

TEST_F(Options, AVariableChoosesTheBacking) {
  EXPECT_EQ(start().backing(), Backing::pages);
  const ScopedVariable backing{"TIDEMARK_BACKING", "segments"};
  EXPECT_EQ(start().backing(), Backing::segments);
}

TEST_F(Options, AVariableBoundsTheCache) {
  const ScopedVariable max_cached{"TIDEMARK_MAX_CACHED", "0"};
  Runtime& runtime = start();
  runtime.allocate(20_MiB, runtime.make_stream()).reset();
  EXPECT_EQ(runtime.stats().bytes.reserved, 0);
}

TEST_F(Options, AVariableMakesTheHostWaitAtTheLimit) {
  const ScopedVariable waits{"TIDEMARK_CROSS_STREAM_WAITS", "off"};
  Runtime& runtime = start({.limit = 20_MiB});
  busy(20_MiB, runtime.make_stream());
  busy(20_MiB, runtime.make_stream());
  EXPECT_EQ(device->host_waits(), 1);
  EXPECT_EQ(device->stream_waits(), 0);
}

TEST_F(Options, ABadVariableIsAnErrorThatNamesIt) {
  for (const auto& [variable, value] : {std::pair{"TIDEMARK_LIMIT", "lots"},
                                        {"TIDEMARK_LIMIT", "101%"},
                                        {"TIDEMARK_LIMIT", "nan%"},
                                        {"TIDEMARK_LIMIT", "%"},
                                        {"TIDEMARK_LIMIT", "0"},
                                        {"TIDEMARK_HOST_LIMIT", "-1"},
                                        {"TIDEMARK_MAX_CACHED", "1G"},
                                        {"TIDEMARK_CROSS_STREAM_WAITS", "maybe"},
                                        {"TIDEMARK_BACKING", "tape"},
                                        {"TIDEMARK_DEBUG", "perhaps"},
                                        {"TIDEMARK_DEVICE", "abacus:0"}}) {
    const ScopedVariable bad{variable, value};
    const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "1GiB"};
    EXPECT_THAT(message_of<InvalidInput>([] { return Runtime{}; }), StartsWith(variable)) << value;
  }
}

TEST_F(Options, ABadOptionIsAnErrorThatNamesIt) {
  EXPECT_THAT(message_of<InvalidInput>([&] { start({.limit = 1_KiB}); }),
              StartsWith("limit: 1.00 KiB is less than one page"));
  EXPECT_THAT(message_of<InvalidInput>([&] { start({.host_limit = 0}); }), StartsWith("host_limit"));
  EXPECT_THAT(message_of<InvalidInput>([&] { start({.device = "host"}); }), StartsWith("device"));
  EXPECT_THAT(message_of<InvalidInput>([&] { start({.backing = Backing::pages}, {.virtual_memory = false}); }),
              HasSubstr("has no virtual memory"));
  EXPECT_THROW(Limit::share(1.5), InvalidInput);
}

TEST_F(Options, ARuntimeTakesTheDeviceThatItsThreadIsBoundTo) {
  const std::shared_ptr<Device> second = make_host_device(64_MiB, 1);
  const DeviceBinding binding{second};
  EXPECT_EQ(&Runtime{}.device(), second.get());
}

}  // namespace
}  // namespace tidemark::test
