#include "tidemark/error.hpp"

#include "compute/format.hpp"
#include "compute/scene.hpp"
#include "compute/ticks.hpp"
#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

Names labels_of(const std::vector<Tick>& ticks) {
  Names labels;
  for (const Tick& tick : ticks) labels.push_back(tick.label);
  return labels;
}

TEST(ViewerWords, ATimeHasTheDigitsThatItsResolutionNeeds) {
  EXPECT_EQ(format_time(1500ms, 0.1), "1.5 s");
  EXPECT_EQ(format_time(1500ms, 1e-4), "1.5000 s");
  EXPECT_EQ(format_time(250us, 1e-5), "250 µs");
  EXPECT_EQ(format_time(119'990ms, 1), "2:00");
  EXPECT_EQ(format_time(1h + 2min + 3500ms, 0.5), "1:02:03.5");
}

TEST(ViewerWords, OnlyNoneAndAllAreRoundedToThem) {
  EXPECT_EQ(format_share(0), "0%");
  EXPECT_EQ(format_share(1e-9), "<0.1%");
  EXPECT_EQ(format_share(0.99999), "99.9%");
  EXPECT_EQ(format_share(1), "100%");
}

TEST(ViewerWords, AFigureThatCannotBeHadIsNotZero) {
  EXPECT_EQ(format_known_size(std::nullopt), "unavailable");
  EXPECT_EQ(format_bytes(std::numeric_limits<double>::quiet_NaN()), "unavailable");
}

TEST(ViewerWords, AChangeHasItsSign) {
  EXPECT_EQ(format_size_change(4096), "+4.00 KiB");
  EXPECT_EQ(format_count_change(-1200), "−1,200");
  EXPECT_THAT(format_size_change(INT64_MIN), testing::StartsWith("−"));
}

TEST(ViewerWords, SignaturesAndCommandsAreShortened) {
  EXPECT_EQ(function_name("std::pair<int, int> demo::fit<a, b>(const T&) [with T = int]"), "demo::fit<a, b>");
  EXPECT_EQ(function_name("void {anonymous}::train(int)"), "train");
  EXPECT_EQ(function_name("forward pass"), "forward pass");
  EXPECT_EQ(without_folders("/opt/bin/train --data=/srv/sets/a.bin ../b"), "train --data=a.bin b");
}

TEST(ViewerWords, TicksAreRoundInHumanUnits) {
  EXPECT_EQ(labels_of(size_ticks(1.6 * (1 << 30), 4)), (Names{"0 B", "512 MiB", "1 GiB", "1.5 GiB"}));
  EXPECT_EQ(labels_of(time_ticks({50s, 130s}, 3)), (Names{"1:00", "1:30", "2:00"}));
  EXPECT_EQ(labels_of(time_ticks({2s + 50us, 2s + 250us}, 3)), (Names{"2.0001 s", "2.0002 s"}));
  EXPECT_EQ(labels_of(count_ticks(2500, 3)), (Names{"0", "1,000", "2,000"}));
}

TEST(ViewerWords, AMomentIsANameOrATime) {
  EXPECT_EQ(parse_named_time("peak").kind, NamedTime::Kind::peak);
  EXPECT_EQ(parse_named_time("1.5").time, 1500ms);
  EXPECT_EQ(parse_named_time("250 ms").time, 250ms);
  for (const char* text : {"", "soon", "-1s", "nan", "1e30", "3h"}) EXPECT_THROW(parse_named_time(text), InvalidInput);
}

}  // namespace
}  // namespace tidemark::viewer
