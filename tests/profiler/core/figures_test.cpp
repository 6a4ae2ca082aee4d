#include "tidemark/calls/figures.hpp"

#include <thread>

#include <unistd.h>

#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

TEST(Figures, EachBoundIsTheLastTimeInItsBucket) {
  const auto bounds = histogram_bounds();
  for (std::size_t bucket = 0; bucket < bounds.size(); ++bucket) {
    const auto bound = static_cast<std::uint64_t>(std::chrono::round<std::chrono::nanoseconds>(bounds[bucket]).count());
    EXPECT_EQ(bucket_of(bound), bucket);
    EXPECT_EQ(bucket_of(bound + 1), bucket + 1);
  }
  EXPECT_EQ(bucket_of(0), 0);
  EXPECT_EQ(bucket_of(UINT64_MAX), bounds.size());
}

TEST(Figures, BriefCallsAddUpAsLongOnesDo) {
  const Clock clock;  // a tick is a nanosecond
  static Figures figures{};
  Durations expected{};
  for (std::uint64_t call = 0; call < 5000; ++call) {
    const std::uint64_t ticks = call * 7 % (2 * Figures::brief_ticks);
    figures.record(clock, 1000, 1000 + ticks);
    expected.record(ticks);
  }
  figures.record(clock, 1000, 999);  // on a core whose counter is behind
  expected.record(0);

  Durations sum{};
  figures.add_to(sum, clock);
  EXPECT_EQ(sum.total.get(), expected.total.get());
  EXPECT_EQ(sum.maximum.get(), expected.maximum.get());
  EXPECT_EQ(sum.squares.get(), expected.squares.get());
  for (std::size_t i = 0; i < sum.buckets.size(); ++i) EXPECT_EQ(sum.buckets[i].get(), expected.buckets[i].get());
}

std::size_t mapped_bytes() {
  return std::stoul(read_file("/proc/self/statm")) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

TEST(Figures, MemoryStaysFlatAsThreadsComeAndGo) {
  const Call call{"passing"};
  const auto pass = [&] { std::jthread{[&] { const CallScope scope{call}; }}.join(); };
  pass();
  const std::size_t before = mapped_bytes();
  for (int i = 0; i < 400; ++i) pass();
  // The margin is for the sanitizers, which remember every thread.
  EXPECT_LT(mapped_bytes(), before + 100 * sizeof(detail::ThreadFigures));
}

}  // namespace
}  // namespace tidemark::test
