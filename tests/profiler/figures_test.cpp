#include "calls/figures.hpp"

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
