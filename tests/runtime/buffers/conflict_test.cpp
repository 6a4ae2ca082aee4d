// Accesses that meet one that is still open.

#include <atomic>
#include <latch>
#include <thread>

#include "runtime/buffers/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;
using Conflicts = SimulatedBuffers;

TEST_F(Conflicts, OneThreadMayWorkInPlaceButNotInTwoPlaces) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream("compute");
  const Bytes buffer = written(runtime, 10, 1, stream, "x");
  const auto input = buffer.read(stream);
  EXPECT_TRUE(holds(buffer, 1));

  const auto output = buffer.write(stream);
  EXPECT_EQ(input.data(), output.data());
  EXPECT_EQ(message_of<InvalidInput>([&] { return buffer.read(host); }),
            R"(buffer "x" is still open for writing on the stream "compute", by this thread)");
  EXPECT_THROW(buffer.prefetch(host), InvalidInput);
  EXPECT_THROW(buffer.relocate(host), InvalidInput);
}

TEST_F(Conflicts, ThreadsTakeTurns) {
  const Buffer<std::uint32_t> counter = start().buffer<std::uint32_t>(1, {.zeroed = true});
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int round = 0; round < 500; ++round) {
          const auto value = counter.write(host);
          const std::uint32_t before = value[0];
          std::this_thread::yield();
          value[0] = before + 1;
        }
      }};
    }
  }
  EXPECT_EQ(counter.read(host)[0], 2000);
}

TEST_F(Conflicts, ADeadlockIsAnErrorForOneThreadAndTheOtherGoesOn) {
  Runtime& runtime = start();
  const Bytes a = runtime.buffer<std::uint8_t>(1, {.zeroed = true});
  const Bytes b = a.like({.zeroed = true});
  std::latch both_hold{2};
  std::atomic<int> refusals{0};
  const auto cross = [&](const Bytes& mine, const Bytes& theirs) {
    const auto held = mine.write(host);
    both_hold.arrive_and_wait();
    try {
      std::ignore = theirs.read(host);
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), HasSubstr("a thread that is waiting for this one"));
      ++refusals;
    }
  };
  std::jthread other{cross, b, a};
  cross(a, b);
  other.join();
  EXPECT_EQ(refusals, 1);
}

}  // namespace
}  // namespace tidemark::test
