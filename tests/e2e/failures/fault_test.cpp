// A kernel's fault, after which every call of the driver fails. test_faulty_kernel.py has the real thing.

#include <functional>
#include <map>

#include "tidemark/profiler.hpp"
#include "tidemark/workspace.hpp"

#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

/// Goes on after each error, as a server would. Any other exception than the fault's fails the test.
void carry_on(const std::function<void()>& action) {
  try {
    action();
  } catch (const DriverShutDown&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// A buffer has what was last written to it, or else says that it is lost.
void use_buffers(Runtime& runtime, Simulator& device, const Stream& stream) {
  std::map<std::uint8_t, Buffer<std::uint8_t>> written;
  for (std::uint8_t value = 0; value < 4; ++value) {
    carry_on([&] {
      const Buffer<std::uint8_t> buffer = runtime.buffer<std::uint8_t>(64_KiB);
      buffer.overwrite(host)[0] = 99;
      device.fill(buffer.write(stream).data(), std::byte{value}, 1, stream.handle());
      written.emplace(value, buffer);
    });
  }
  for (const auto& entry : written) {
    carry_on([&] { entry.second.prefetch(host); });
    for (int again = 0; again < 2; ++again) carry_on([&] { EXPECT_EQ(entry.second.read(host)[0], entry.first); });
  }
}

void use_everything(Runtime& runtime, Simulator& device, const Stream& first, const Stream& second) {
  for (const Stream* stream : {&first, &second, &first}) {
    for (const std::size_t bytes : {std::size_t{100}, 100_KiB}) {
      carry_on([&] { device.launch(stream->handle(), runtime.allocate(bytes, *stream).data(), bytes); });
    }
  }
  carry_on([&] { static_cast<void>(runtime.allocate(100, first, {.kind = MemoryKind::pinned})); });
  carry_on([&] { static_cast<void>(runtime.allocate(100, runtime.make_stream())); });
  use_buffers(runtime, device, second);
  carry_on([&] {
    const Workspace workspace{runtime, "step"};
    for (const Stream* stream : {&first, &second}) static_cast<void>(workspace.enter(*stream).allocate(1_KiB));
  });
  carry_on([&] { runtime.trim(); });
}

TEST(Fault, AtAnyCallThrowsItsOwnErrorAndLeavesTheAccountsWhole) {
  const Diagnostics diagnostics;
  std::size_t call = 0;
  for (bool fired = true; fired && !HasFailure();) {
    SCOPED_TRACE(++call);
    const auto device = std::make_shared<Simulator>(Simulator::Options{.capacity = 1_MiB, .page_size = 4_KiB});
    // Every other time, each free tries to give memory back.
    Runtime runtime{device, {.limit = 160_KiB, .max_cached = call % 2 == 0 ? std::optional{4_KiB} : std::nullopt}};
    const Stream first = runtime.make_stream();
    const Stream second = runtime.make_stream();
    device->fail_call(call, Failure::fault);
    use_everything(runtime, *device, first, second);
    fired = device->failure_fired();

    runtime.validate();
    EXPECT_EQ(runtime.stats().bytes.requested, 0);
    EXPECT_EQ(runtime.stats().ooms, 0);
    if (!fired) {
      EXPECT_GT(runtime.buffer_stats().spills, 0);
    }
  }
  EXPECT_GT(call, 100);
  // The device itself sends the one message.
  EXPECT_THAT(diagnostics.messages, testing::IsEmpty());
}

TEST(Fault, AFreeByAStreamsHandleStillFreesAndSaysNothing) {
  const Diagnostics diagnostics;
  const auto device = std::make_shared<Simulator>();
  Runtime runtime{device, {}};
  const Stream made = runtime.make_stream();
  const StreamHandle bare = device->create_stream();
  void* const first = runtime.allocate_raw(100, made.handle());
  void* const second = runtime.allocate_raw(100, bare);
  device->fail_call(1, Failure::fault);
  carry_on([&] { made.synchronize(); });

  EXPECT_TRUE(runtime.free_raw(first, made.handle()));
  EXPECT_TRUE(runtime.free_raw(second, bare));
  EXPECT_EQ(runtime.stats().bytes.requested, 0);
  EXPECT_THAT(diagnostics.messages, testing::IsEmpty());
  device->destroy_stream(bare);
}

TEST(Fault, LeavesOutOfAScrapeOnlyWhatTheDriverWouldKnow) {
  const auto device = std::make_shared<Simulator>();
  Runtime runtime{device, {}};
  const Allocation block = runtime.allocate(12'345, runtime.make_stream());
  device->fail_call(1, Failure::fault);
  const std::string scrape = metrics_text();
  EXPECT_THAT(scrape, testing::HasSubstr("state=\"requested\"} 12345\n"));
  EXPECT_THAT(scrape, testing::Not(testing::HasSubstr("state=\"free\"")));
}

}  // namespace
}  // namespace tidemark::test
