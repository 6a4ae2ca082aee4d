#include <string>

#include <fmt/format.h>

#include "tidemark/environment.hpp"

#include "allocator/random_program.hpp"
#include "allocator/simulated.hpp"

namespace tidemark::test {
namespace {

struct Run {
  unsigned seed = 0;
  int steps = 0;
  std::size_t failing_call = 0;  ///< 0 for none
  Failure failure = Failure::error;
  std::size_t capacity = 1_GiB;
};

/// Returns whether the run got as far as its failing call.
bool run_program(const Run& run) {
  const auto device = std::make_shared<Simulator>(Simulator::Options{.capacity = run.capacity});
  Diagnostics expected_if_the_driver_fails;  // NOLINT(misc-const-correctness): its handler writes to it
  bool fired = false;
  int step = 0;
  {
    RandomProgram program{device, run.seed};
    device->fail_call(run.failing_call, run.failure);
    for (; step < run.steps && !testing::Test::HasFailure(); ++step) {
      try {
        program.step();
      } catch (const Error& error) {
        EXPECT_TRUE(device->failure_fired()) << error.what();
      }
      program.check();
    }
    fired = device->failure_fired();
    device->fail_call(0);
    program.finish();
  }
  EXPECT_THAT(device->violations(), testing::IsEmpty());
  EXPECT_THAT(device->leaks(), testing::IsEmpty());
  EXPECT_FALSE(testing::Test::HasFailure()) << fmt::format(
      "To repeat it:\nTEST(Random, Repeat) {{ run_program({{{}, {}, {}, Failure::{}, {}}}); }}", run.seed, step,
      run.failing_call, run.failure == Failure::error ? "error" : "out_of_memory", run.capacity);
  return fired;
}

TEST(Random, ProgramsAgreeWithANaiveModel) {
  const auto parse = [](std::string_view text) { return std::stoul(std::string{text}); };
  const auto seeds = from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(42);
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    run_program({.seed = seed, .steps = 1000});
    if (seed % 10 == 0) run_program({.seed = seed, .steps = 600, .capacity = 96_GiB});
  }
}

TEST(Random, FailingEachDriverCallInTurnLeaksNothingAndBreaksNothing) {
  // Pages under a tight limit, pages with a bound on the cache, and segments.
  for (const unsigned seed : {0U, 2U, 24U}) {
    for (const Failure failure : {Failure::error, Failure::out_of_memory}) {
      std::size_t call = 1;
      while (!HasFailure() && run_program({.seed = seed, .steps = 150, .failing_call = call, .failure = failure}))
        ++call;
      EXPECT_GT(call, 100);
    }
  }
}

using Startup = Simulated;

TEST_F(Startup, AFailureLeavesNothingBehind) {
  device = std::make_shared<Simulator>();
  device->fail_call(1);
  EXPECT_THROW((Runtime{device, {}}), SystemError);
}

}  // namespace
}  // namespace tidemark::test
