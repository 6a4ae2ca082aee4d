#include "replay/driver_calls.hpp"

#include <gtest/gtest.h>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "support/gpu.hpp"

namespace tidemark::replay {
namespace {

void expect_that_a_scrape_can_be_left_out(const Runtime& /*scraped*/) {
  const std::uint64_t all = count_driver_calls();
  const std::uint64_t without_scrapes = count_driver_calls(true);
  metrics_text();
  EXPECT_GT(count_driver_calls(), all);
  EXPECT_EQ(count_driver_calls(true), without_scrapes);
}

TEST(DriverCalls, AScrapeOfTheHostDeviceCanBeLeftOut) {
  expect_that_a_scrape_can_be_left_out(Runtime{make_host_device(64_MiB), {}});
}

TEST(DriverCalls, AScrapeOfAGpuCanBeLeftOut) {
  TIDEMARK_NEED_GPU();
  expect_that_a_scrape_can_be_left_out(Runtime{{.device = "cuda:0"}});
}

}  // namespace
}  // namespace tidemark::replay
