#include <csignal>
#include <memory>

#include "tidemark/profiler.hpp"
#include "tidemark/units.hpp"

#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using testing::HasSubstr;
using testing::Optional;
using testing::StartsWith;

TEST(Server, IsNotStartedUnasked) {
  const auto threads = count_entries("/proc/self/task");
  const auto descriptors = count_entries("/proc/self/fd");
  const Profiler profiler;
  EXPECT_EQ(profiler.metrics_address(), std::nullopt);
  EXPECT_LE(count_entries("/proc/self/task"), threads);
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
}

TEST(Server, ServesCurrentMetricsOnLoopback) {
  const Profiler profiler{{.metrics = ":0"}};
  ASSERT_THAT(address_of(profiler), StartsWith("127.0.0.1:"));
  CallScope{Call{"served"}}.fail();
  EXPECT_THAT(http_get(port_of(address_of(profiler)), "/metrics"),
              Optional(HasSubstr("tidemark_calls_total{call=\"served\"} 1\n")));
}

TEST(Server, IsSharedUntilItsLastUserGoes) {
  const auto descriptors = count_entries("/proc/self/fd");
  auto first = std::make_unique<Profiler>(ProfilerOptions{.metrics = "0"});
  const std::string address = address_of(*first);
  {
    const ScopedVariable variable{"TIDEMARK_METRICS", "localhost:0"};
    const Profiler as_requested;
    const Profiler as_bound{{.metrics = address}};
    EXPECT_EQ(address_of(as_requested), address);
    EXPECT_EQ(address_of(as_bound), address);
    first.reset();
    EXPECT_TRUE(http_get(port_of(address), "/metrics"));
  }
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
  EXPECT_EQ(address_of(Profiler({.metrics = address})), address);
}

TEST(Server, ATakenPortIsBadInput) {
  const Listener other;
  const std::string port = std::to_string(other.port());
  EXPECT_THAT([&] { Profiler({.metrics = port}); },
              throws_invalid_input("cannot serve metrics on 127.0.0.1:" + port + ": the port is taken"));
}

TEST(Server, AMalformedAddressIsNamed) {
  for (const char* text : {"", "localhost", "127.0.0.1:", "65536", "-1", "0s", "0,0", "127.0.0.1:0,127.0.0.1:0",
                           "::1:0", "http://127.0.0.1:0"}) {
    EXPECT_THAT([&] { Profiler({.metrics = text}); }, throws_invalid_input(quote(text) + " is not an address"));
  }
  const ScopedVariable variable{"TIDEMARK_METRICS", "on"};
  EXPECT_THAT([] { Profiler{}; }, throws_invalid_input(R"(TIDEMARK_METRICS: "on")"));
}

TEST(Server, LeavesSignalsAsTheyWere) {
  const auto inherited = std::signal(SIGPIPE, SIG_DFL);
  const Profiler profiler{{.metrics = "0"}};
  EXPECT_TRUE(http_get(port_of(address_of(profiler)), "/metrics"));
  EXPECT_EQ(std::signal(SIGPIPE, inherited), SIG_DFL);

  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGTERM), 0);
}

}  // namespace
}  // namespace tidemark::test
