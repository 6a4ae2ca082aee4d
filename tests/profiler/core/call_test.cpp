#include "tidemark/call.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <thread>

#include <pthread.h>

#include "tidemark/profiler.hpp"

#include "support.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace std::chrono_literals;

void make(const Call& call, int times = 1) {
  for (int i = 0; i < times; ++i) const CallScope scope{call};
}

std::uint64_t timed(const CallStats& stats) { return std::reduce(stats.histogram.begin(), stats.histogram.end()); }

/// Whether a call made now is timed as well as counted.
bool timing_is_on() {
  const CallStats before = stats_of("timing");
  make(Call{"timing"});
  const CallStats after = stats_of("timing");
  EXPECT_EQ(after.count, before.count + 1);
  return timed(after) > timed(before);
}

TEST(Call, CountsAreExactAcrossThreadsThatComeAndGo) {
  const Call call{"threads"};
  for (int wave = 0; wave < 5; ++wave) {
    std::array<std::jthread, 8> threads;
    for (std::jthread& thread : threads) thread = std::jthread{make, call, 5000};
    EXPECT_GE(stats_of("threads").count, wave * 40'000);
  }
  EXPECT_EQ(stats_of("threads").count, 200'000);
  EXPECT_EQ(timed(stats_of("threads")), 200'000);
}

TEST(Call, OneNameHasOneSetOfFiguresAndItsFirstKind) {
  make(Call{"shared", CallKind::driver});
  make(Call{"shared"});
  EXPECT_EQ(stats_of("shared").count, 2);
  EXPECT_EQ(stats_of("shared").kind, CallKind::driver);
}

TEST(Call, OnlyThoseMadeAreListedInOrderOfName) {
  const Call unused{"unused"};
  make(Call{"z"});
  make(Call{"a"});
  EXPECT_EQ(stats_of("unused").name, "");
  EXPECT_TRUE(std::ranges::is_sorted(call_stats(), {}, &CallStats::name));
}

TEST(Call, AnExceptionOrFailIsOneError) {
  const Call call{"errors"};
  const auto throwing = [&](bool also_fail) {
    CallScope scope{call};
    if (also_fail) scope.fail();
    throw Error{"failed"};
  };
  EXPECT_THROW(throwing(false), Error);
  EXPECT_THROW(throwing(true), Error);
  CallScope{call}.fail();
  {
    const CallScope survives{call};
    EXPECT_THROW(throw Error{"caught inside"}, Error);
  }
  EXPECT_EQ(stats_of("errors").count, 4);
  EXPECT_EQ(stats_of("errors").errors, 3);
}

struct CallsWhenDestroyed {
  Call call;
  ~CallsWhenDestroyed() { make(call); }
};

TEST(Call, CleaningUpAfterAnotherErrorIsNoError) {
  const auto unwind = [] {
    const CallsWhenDestroyed cleanup{Call{"unwinding"}};
    throw Error{"elsewhere"};
  };
  EXPECT_THROW(unwind(), Error);
  EXPECT_EQ(stats_of("unwinding").count, 1);
  EXPECT_EQ(stats_of("unwinding").errors, 0);
}

TEST(Call, AThreadWithInheritedFiguresCountsItsOwnErrors) {
  const Call call{"inherited"};
  std::jthread{make, call, 1}.join();
  std::jthread{[&] {
    EXPECT_THROW(
        {
          const CallScope scope{call};
          throw Error{"failed"};
        },
        Error);
  }}.join();
  EXPECT_EQ(stats_of("inherited").errors, 1);
}

TEST(Call, WorksWhileAThreadExits) {
  pthread_key_t key{};
  ASSERT_EQ(pthread_key_create(&key, [](void* call) { make(*static_cast<const Call*>(call)); }), 0);
  const Call call{"exiting"};
  std::jthread{[&] {
    thread_local const CallsWhenDestroyed local{call};
    pthread_setspecific(key, &call);
    make(call);
  }}.join();
  pthread_key_delete(key);
  EXPECT_EQ(stats_of("exiting").count, 3);
}

TEST(Call, WorksWhileTheProcessExits) {
  const Outcome outcome = run({prefix() / "libexec/tidemark/profiler_probe"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(sample(outcome.out, R"(tidemark_calls_total{call="at_exit"})"), 1);
}

TEST(Call, NamesAreCutAndMadePrintable) {
  make(Call{"two\nlines \"\\\" \xff \xed\xa0\x80 é"});
  EXPECT_EQ(stats_of(R"(two\nlines "\" \xff \xed\xa0\x80 é)").count, 1);
  make(Call{std::string(1000, 'x')});
  EXPECT_EQ(stats_of(std::string(Call::max_bytes, 'x')).count, 1);
}

TEST(Call, BeyondTheBoundNewNamesShareOne) {
  in_child([] {
    const auto& said = collect_diagnostics();
    const Call early{"early"};
    for (std::size_t i = 0; i < Call::max_count; ++i) make(Call{"name " + std::to_string(i)});
    const std::uint64_t before = stats_of("(too many calls)").count;
    make(Call{"late"});
    make(Call{"early"});
    EXPECT_EQ(stats_of("(too many calls)").count, before + 1);
    EXPECT_EQ(stats_of("early").count, 1);
    EXPECT_LE(call_stats().size(), Call::max_count);
    EXPECT_THAT(said, testing::ElementsAre(testing::HasSubstr("the limit of 1,024 call names")));
  });
}

// However slow the machine, a scope lasts longer than a sleep inside it and less than a stopwatch around it.
TEST(CallStats, AgreeWithTheSystemClockAndEachOther) {
  const Call call{"sleep"};
  const auto start = std::chrono::steady_clock::now();
  for (const auto pause : {0ms, 20ms}) {
    const CallScope scope{call};
    std::this_thread::sleep_for(pause);
  }
  const auto elapsed = std::chrono::steady_clock::now() - start;

  const CallStats stats = stats_of("sleep");
  EXPECT_GE(stats.maximum, 20ms * 0.99);
  EXPECT_LE(stats.total, elapsed * 1.01);
  EXPECT_DOUBLE_EQ(stats.mean.count(), stats.total.count() / 2);
  EXPECT_NEAR(stats.standard_deviation.count(), (stats.maximum - stats.mean).count(), 1e-9);
  const auto bounds = histogram_bounds();
  EXPECT_GE(
      stats.histogram.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, stats.maximum) - bounds.begin())),
      1);
}

TEST(CallStats, TheTablePutsTheMostTimeFirst) {
  const std::array calls{
      CallStats{.name = "counted", .count = 7},
      CallStats{"allocate", CallKind::api, 162'229, 1, 13ms, 80ns, 1250us, 12ns, {162'229}},
  };
  EXPECT_EQ(format_call_table(calls),
            "call             count  errors     total      mean   std dev       max\n"
            "allocate       162,229       1   13.0 ms     80 ns     12 ns   1.25 ms\n"
            "counted              7       0         -         -         -         -\n");
}

TEST(Timing, FollowsTheVariable) {
  {
    const ScopedVariable variable{"TIDEMARK_TIMING", "off"};
    const Profiler profiler;
    EXPECT_FALSE(timing_is_on());
  }
  const Profiler profiler;
  EXPECT_TRUE(timing_is_on());
}

TEST(Timing, SetFromCodeOutranksTheVariable) {
  in_child([] {
    const ScopedVariable variable{"TIDEMARK_TIMING", "on"};
    const Profiler off{{.timing = false}};
    const Profiler plain;
    EXPECT_FALSE(timing_is_on());
    const Profiler on{{.timing = true}};
    EXPECT_TRUE(timing_is_on());
  });
}

TEST(Timing, IsLeftAloneByAProfilerThatThrows) {
  EXPECT_THROW(Profiler({.metrics = "nowhere", .timing = false}), InvalidInput);
  const ScopedVariable variable{"TIDEMARK_TIMING", "maybe"};
  EXPECT_THAT([] { Profiler{}; }, throws_invalid_input("TIDEMARK_TIMING"));
  EXPECT_TRUE(timing_is_on());
}

}  // namespace
}  // namespace tidemark::test
