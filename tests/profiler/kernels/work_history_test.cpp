#include <chrono>
#include <vector>

#include <gtest/gtest.h>

#include "tidemark/error.hpp"

#include "profiler/recording/script.hpp"

namespace tidemark::test {
namespace {

using namespace recording;
using namespace std::chrono_literals;

/// Tells of work that has ended at `end`, which is no later than the script's next event.
void tell(Script& script, std::uint32_t stream, Time end, Time duration) {
  script.add(DeviceWork{
      .device = script.text("cuda:0"), .stream = stream, .ago = script.now() + 1ns - end, .duration = duration});
}

TEST(WorkHistory, ZoomingInOnLateWorkShowsEachPieceOnce) {
  // More than the summary keeps. Each batch is told in reverse, once the whole of it has run.
  constexpr std::int64_t batches = 40;
  constexpr std::int64_t pieces = 4000;
  Script script{{.tick = 1ns}};
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    script.wait(pieces * 10us);
    for (std::int64_t piece = pieces; piece > 0; --piece) tell(script, 7, (batch * pieces + piece) * 10us, 4us);
  }
  tell(script, 8, script.now(), script.now());
  const auto history = script.history();

  const std::vector<WorkMark> whole = history->device_work(history->extent(), 100);
  ASSERT_LE(whole.size(), 102);
  Time busy{};
  for (const WorkMark& mark : whole) busy += mark.stream.number == 7 ? mark.busy : Time{};
  EXPECT_EQ(busy, batches * pieces * 4us);

  const std::vector<WorkMark> close = history->device_work({800ms + 1us, 801ms}, 1000);
  ASSERT_EQ(close.size(), 101);
  for (std::size_t index = 0; index < 100; ++index) {
    const Time end = 800ms + static_cast<std::int64_t>(index + 1) * 10us;
    ASSERT_EQ(close[index].when, (Interval{end - 4us, end}));
  }
  EXPECT_EQ(close.back().stream.number, 8);
}

TEST(WorkHistory, StreamsPastTheLimitShareOne) {
  Script script{{.tick = 1ns}};
  script.wait(1s);
  for (std::uint32_t stream = 1; stream <= DeviceStream::max_count + 10; ++stream) tell(script, stream, 1s, 1s);
  const std::vector<StreamLoad> loads = script.history()->device_streams();
  ASSERT_EQ(loads.size(), DeviceStream::max_count + 1);
  EXPECT_EQ(loads[0].stream, DeviceStream{});
  EXPECT_EQ(loads[0].busy_seconds, 10);
}

TEST(WorkHistory, ImpossibleWorkIsRefused) {
  for (const DeviceWork& work : {DeviceWork{.name = TextId{9}}, DeviceWork{.ago = -1ns}, DeviceWork{.duration = -1ns},
                                 DeviceWork{.ago = max_time, .duration = max_time}, DeviceWork{.lead = Time::min()}}) {
    EXPECT_THROW(Script{}.add(work), InvalidInput);
  }
}

}  // namespace
}  // namespace tidemark::test
