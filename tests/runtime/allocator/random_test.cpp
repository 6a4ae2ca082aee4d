#include <optional>
#include <string>

#include <fmt/format.h>

#include "tidemark/environment.hpp"

#include "runtime/allocator/random_program.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

struct Program {
  unsigned seed = 0;
  int steps = 0;
  std::size_t failing_call = 0;  ///< 0 for none
  Failure failure = Failure::error;
  std::size_t capacity = 1_GiB;
  std::optional<std::size_t> left_free;
};

struct Reached {
  bool failure_fired;
  Memory::PageCounts pages;
};

Reached run_program(const Program& run) {
  const auto device = std::make_shared<Simulator>(Simulator::Options{.capacity = run.capacity});
  Diagnostics expected_if_the_driver_fails;  // NOLINT(misc-const-correctness): its handler writes to it
  bool fired = false;
  int step = 0;
  {
    RandomProgram program{device, run.seed, run.left_free};
    device->fail_call(run.failing_call, run.failure);
    for (; step < run.steps && !testing::Test::HasFailure(); ++step) {
      try {
        program.step();
      } catch (const Error& error) {
        EXPECT_TRUE(device->failure_fired()) << error.what();
      }
      // The steps before the failure are the same in each run, and checked in a run without one.
      if (run.failing_call == 0 || device->failure_fired()) program.check();
    }
    fired = device->failure_fired();
    device->fail_call(0);
    program.finish();
  }
  EXPECT_THAT(device->violations(), testing::IsEmpty());
  EXPECT_THAT(device->leaks(), testing::IsEmpty());
  EXPECT_FALSE(testing::Test::HasFailure())
      << fmt::format("To repeat it:\nTEST(Random, Repeat) {{ run_program({{{}, {}, {}, Failure::{}, {}, {}}}); }}",
                     run.seed, step, run.failing_call, run.failure == Failure::error ? "error" : "out_of_memory",
                     run.capacity, run.left_free ? std::to_string(*run.left_free) : "{}");
  return {fired, device->page_counts()};
}

TEST(Random, ProgramsAgreeWithANaiveModel) {
  const auto parse = [](std::string_view text) { return std::stoul(std::string{text}); };
  const auto seeds = from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(42);
  std::size_t mapped_again = 0;
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    run_program({.seed = seed, .steps = 1000});
    mapped_again +=
        run_program({.seed = seed, .steps = 400, .capacity = 64_GiB, .left_free = 2_GiB}).pages.mapped_again;
    if (seed % 11 == 0) run_program({.seed = seed, .steps = 400, .capacity = 96_GiB});
  }
  EXPECT_GT(mapped_again, 0) << "no block was stitched";
}

/// Returns the pages of a run with no failure.
Memory::PageCounts fail_each_call(Program run) {
  const Memory::PageCounts pages = run_program(run).pages;
  for (const Failure failure : {Failure::error, Failure::out_of_memory}) {
    run.failure = failure;
    run.failing_call = 1;
    while (!testing::Test::HasFailure() && run_program(run).failure_fired) ++run.failing_call;
    EXPECT_GT(run.failing_call, 100);
  }
  return pages;
}

TEST(Random, FailingEachDriverCallInTurnLeaksNothingAndBreaksNothing) {
  // Pages under a tight limit, pages with a bound on the cache, and segments.
  for (const unsigned seed : {0U, 2U, 24U}) fail_each_call({.seed = seed, .steps = 150});
}

TEST(Random, FailingEachDriverCallInTurnBreaksNeitherLargePagesNorStitchedBlocks) {
  // With a bound on the cache, which takes aliases away, and without.
  for (const unsigned seed : {237U, 189U}) {
    const Memory::PageCounts pages =
        fail_each_call({.seed = seed, .steps = 100, .capacity = 64_GiB, .left_free = 1_GiB});
    EXPECT_GT(pages.large, 0);
    EXPECT_GT(pages.mapped_again, 0);
  }
}

using Startup = Simulated;

TEST_F(Startup, AFailureLeavesNothingBehind) {
  device = std::make_shared<Simulator>();
  for (const std::size_t call : {1U, 2U}) {
    device->fail_call(call);
    EXPECT_THROW((Runtime{device, {}}), SystemError);
  }
}

}  // namespace
}  // namespace tidemark::test
