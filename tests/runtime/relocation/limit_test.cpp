#include <array>
#include <chrono>
#include <thread>

#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using SetLimit = Relocating;

TEST_F(SetLimit, TrimsThenSpillsThenOverflows) {
  open({.limit = 128_MiB, .overflow = 64_MiB});
  const Allocation raw = filled(40_MiB, 1);
  const Buffer<std::uint8_t> buffer = runtime->buffer<std::uint8_t>(40_MiB);
  device->launch(stream().handle(), buffer.overwrite(stream()).data(), buffer.size());
  filled(40_MiB, 2);

  runtime->set_limit(90_MiB);
  EXPECT_LE(on_device(), 90_MiB);
  EXPECT_EQ(runtime->buffer_stats().spills, 0);
  runtime->set_limit(50_MiB);
  EXPECT_LE(on_device(), 50_MiB);
  EXPECT_EQ(runtime->buffer_stats().spills, 1);
  EXPECT_EQ(on_host(raw), 0);
  runtime->set_limit(10_MiB);
  EXPECT_EQ(on_device(), 10_MiB);
  EXPECT_EQ(runtime->stats().limit, 10_MiB);

  runtime->set_limit(Limit::share(0.5));
  EXPECT_EQ(on_host(raw), 0);
  EXPECT_TRUE(holds(raw, 1));
}

TEST_F(SetLimit, RefusesWhatItCannotMeetAndSaysWhy) {
  open({.limit = 128_MiB});
  const Allocation held = filled(60_MiB, 1, "weights");
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->set_limit(32_MiB); }),
              AllOf(HasSubstr("stays 128 MiB, and cannot fall to 32.0 MiB"),
                    HasSubstr("60.0 MiB in 1 block: \"weights\""), HasSubstr("TIDEMARK_OVERFLOW=32MiB")));
  EXPECT_EQ(runtime->stats().limit, 128_MiB);
  EXPECT_NO_THROW(filled(60_MiB, 2));
}

TEST_F(SetLimit, RefusesDuringACapture) {
  open({.overflow = 64_MiB});
  const Allocation held = filled(20_MiB, 1);
  device->begin_capture(stream().handle());
  EXPECT_THAT(message_of<OutOfMemory>([&] { runtime->set_limit(10_MiB); }), HasSubstr("being captured"));
  device->end_capture(stream().handle());
}

TEST_F(SetLimit, MayRiseFarAboveTheFirst) {
  open({.limit = 8_MiB});
  runtime->set_limit(512_MiB);
  EXPECT_NO_THROW(static_cast<void>(runtime->allocate(500_MiB, stream())));
}

TEST(SetLimitUnderLoad, IsMetWhileOtherThreadsAllocate) {
  Runtime runtime{{.device = "host:0", .limit = 96_MiB, .overflow = 256_MiB}};
  const auto churn = [&](const std::stop_token& stop) {
    const Stream stream = runtime.make_stream();
    std::array<Allocation, 4> blocks;
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn)
      blocks.at(turn % blocks.size()) = runtime.allocate((1 + turn % 3) * 2_MiB, stream);
  };
  const std::array threads{std::jthread{churn}, std::jthread{churn}, std::jthread{churn}};
  for (int round = 0; round < 40; ++round) {
    ASSERT_NO_THROW(runtime.set_limit(32_MiB));
    ASSERT_LE(runtime.stats().resident(), 32_MiB);
    runtime.set_limit(96_MiB);
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
}

TEST(WakeUnderLoad, KeepsItsRoomFromAThreadThatWouldTakeIt) {
  Runtime runtime{{.device = "host:0", .limit = 64_MiB}};
  const Stream stream = runtime.make_stream();
  std::array<Allocation, 4> sleepers;
  for (Allocation& sleeper : sleepers) sleeper = runtime.allocate(12_MiB, stream);
  runtime.sleep();
  const std::jthread latecomer{[&](const std::stop_token& stop) {
    while (runtime.stats().resident() == 0 && !stop.stop_requested()) std::this_thread::yield();
    EXPECT_THROW(static_cast<void>(runtime.allocate(20_MiB, runtime.make_stream())), OutOfMemory);
  }};
  EXPECT_EQ(runtime.wake(), 48_MiB);
}

}  // namespace
}  // namespace tidemark::test
