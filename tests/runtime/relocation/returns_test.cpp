// When memory comes back from the host, and when it had better not.

#include <chrono>

#include "tidemark/framework_pool.hpp"

#include "device/gate/poll.hpp"
#include "runtime/relocation/fixture.hpp"

namespace tidemark::test {
namespace {

class Returns : public Relocating {
 protected:
  void SetUp() override { open({.limit = 64_MiB, .overflow = 64_MiB}); }

  /// A turn of a loop, whose temporaries peak at `bytes`.
  void turn(const Allocation& weights, std::size_t bytes) {
    std::vector<Allocation> temporaries;
    for (int layer = 0; layer < 4; ++layer) {
      use(weights);
      use(temporaries.emplace_back(runtime->allocate(bytes / 4, stream())));
    }
  }
};

TEST_F(Returns, AsSoonAsThereIsRoom) {
  const Allocation old = filled(50_MiB, 1);
  Allocation fresh = filled(40_MiB, 2);
  fresh.reset();
  EXPECT_EQ(on_host(old), 0);
  EXPECT_EQ(residency().overflowed, 0);
  EXPECT_EQ(residency().moved_to_device, residency().moved_to_host);
  EXPECT_LE(device->peak_bytes(), 64_MiB);
  EXPECT_TRUE(holds(old, 1));
}

TEST_F(Returns, NotInALoopThatNeverFitsAndThenOnceItDoes) {
  const Allocation weights = filled(40_MiB, 1);
  for (int step = 0; step < 10; ++step) turn(weights, 48_MiB);
  const ResidencyStats settled = residency();
  for (int step = 0; step < 60; ++step) turn(weights, 48_MiB);
  EXPECT_EQ(residency().moved_to_host, settled.moved_to_host);
  EXPECT_LE(settled.overflowed, 32_MiB);

  for (int step = 0; step < 80; ++step) turn(weights, 16_MiB);
  EXPECT_EQ(residency().overflowed, 0);
  EXPECT_TRUE(holds(weights, 1));
}

TEST_F(Returns, EvenIfTheProgramNeverFreesAgain) {
  const Allocation weights = filled(50_MiB, 1);
  for (int step = 0; step < 2; ++step) turn(weights, 24_MiB);
  ASSERT_GT(residency().overflowed, 0);
  EXPECT_TRUE(detail::poll_for(std::chrono::seconds{60}, [&] { return residency().overflowed == 0; }));
  EXPECT_TRUE(holds(weights, 1));
}

TEST_F(Returns, ByTheSecondTurnAfterARareLongOne) {
  const Allocation weights = filled(20_MiB, 1);
  for (int step = 0; step < 60; ++step) {
    turn(weights, step % 20 == 5 ? 64_MiB : 40_MiB);
    if (step % 20 == 5) continue;
    EXPECT_TRUE(step % 20 == 6 || residency().overflowed == 0) << step;
  }
  EXPECT_GT(residency().moved_to_host, 48_MiB);
}

TEST_F(Returns, InExchangeForIdleMemoryWhenTheGuessWasWrong) {
  const Allocation active = filled(20_MiB, 1);
  const Allocation idle = filled(36_MiB, 2);
  use(idle, 100);
  const Allocation third = filled(16_MiB, 3);
  ASSERT_GT(on_host(active), 0);

  for (int step = 0; step < 60; ++step) {
    use(third);
    turn(active, 8_MiB);
  }
  EXPECT_EQ(on_host(active) + on_host(third), 0);
  EXPECT_TRUE(holds(active, 1) && holds(idle, 2));
}

TEST_F(Returns, NotWhatAFrameworkHasSentAsIdle) {
  const detail::FrameworkPool pool{*runtime};
  const Allocation idle = filled(20_MiB, 1);
  const Allocation weights = filled(20_MiB, 2);
  EXPECT_EQ(pool.overflow_idle(0), 0);
  turn(weights, 16_MiB);
  EXPECT_EQ(pool.overflow_idle(64_MiB), 20_MiB);
  for (int step = 0; step < 30; ++step) turn(weights, 40_MiB);
  EXPECT_GE(on_host(idle), 16_MiB);
  EXPECT_EQ(residency().moved_to_host, 20_MiB);
}

TEST_F(Returns, NotIntoTheRoomThatWasMadeForACapture) {
  const detail::FrameworkPool pool{*runtime};
  const Allocation weights = filled(24_MiB, 1);
  turn(weights, 20_MiB);
  const Allocation idle = filled(20_MiB, 2);
  turn(weights, 16_MiB);
  pool.make_room_for_capture(8_MiB);
  pool.begin_capture(stream().handle());
  EXPECT_LE(runtime->stats().resident(), 40_MiB);
  pool.end_capture();
  EXPECT_TRUE(holds(weights, 1) && holds(idle, 2));
}

TEST_F(Returns, OffloadsShareTheLimitOfOverflow) {
  const detail::FrameworkPool pool{*runtime};
  const Allocation block = filled(40_MiB, 1);
  EXPECT_TRUE(pool.begin_offload(block.data(), 40_MiB));
  EXPECT_FALSE(pool.begin_offload(block.data(), 40_MiB));
  EXPECT_THROW(static_cast<void>(runtime->allocate(60_MiB, stream())), OutOfMemory);
  pool.end_offload(block.data(), 40_MiB);
  EXPECT_EQ(residency(),
            (ResidencyStats{.overflow_limit = 64_MiB, .moved_to_host = 40_MiB, .moved_to_device = 40_MiB}));
}

}  // namespace
}  // namespace tidemark::test
