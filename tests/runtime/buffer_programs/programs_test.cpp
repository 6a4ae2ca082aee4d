// The same random programs on simulators, host devices and the GPU.

#include <future>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "tidemark/devices.hpp"
#include "tidemark/environment.hpp"

#include "runtime/allocator/simulated.hpp"
#include "runtime/buffer_programs/actor.hpp"
#include "runtime/buffer_programs/rig.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

using testing::IsEmpty;
using testing::Test;

unsigned seeds(unsigned usual) {
  const auto parse = [](std::string_view text) { return static_cast<unsigned>(std::stoul(std::string{text})); };
  return from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(usual);
}

/// Two simulators, which must end with no violation and no leak.
struct Simulators {
  explicit Simulators(bool peers) : second{peers ? first->make_peer(hardware) : Simulator{}.make_peer(hardware)} {}
  Simulators(const Simulators&) = delete;
  Simulators& operator=(const Simulators&) = delete;
  ~Simulators() {
    for (const auto& simulator : {first, second}) {
      EXPECT_THAT(simulator->violations(), IsEmpty());
      EXPECT_THAT(simulator->leaks(), IsEmpty());
    }
  }

  static constexpr Simulator::Options hardware{.capacity = 64_MiB, .page_size = 16_KiB};
  std::shared_ptr<Simulator> first = std::make_shared<Simulator>(hardware);
  std::shared_ptr<Simulator> second;
};

void run_program(const Devices& devices, unsigned seed, unsigned threads, std::size_t steps) {
  const Diagnostics diagnostics;
  Rig rig{devices, seed};
  const auto act = [&](unsigned thread) {
    SCOPED_TRACE(fmt::format("seed {}, thread {} of {}", seed, thread, threads));
    Actor actor{rig, seed * threads + thread};
    for (std::size_t step = 0; step < steps && !Test::HasFailure(); ++step) {
      actor.step();
      // It takes every pool's lock, which would hide races between threads.
      if (threads == 1) rig.validate();
    }
    actor.finish();
    EXPECT_LT(actor.refused_steps(), steps / 2);
  };
  std::vector<std::future<void>> actors(threads);
  for (unsigned thread = 0; thread < threads; ++thread) actors[thread] = std::async(std::launch::async, act, thread);
  for (std::future<void>& actor : actors) actor.get();
  rig.finish();
  EXPECT_THAT(diagnostics.messages, IsEmpty());

  // A program that moved nothing would have proved nothing.
  const BufferStats traffic = rig.traffic();
  EXPECT_GT(traffic.uploaded_bytes, 0);
  EXPECT_GT(traffic.downloaded_bytes, 0);
  EXPECT_GT(traffic.peer_bytes, 0);
  EXPECT_GT(traffic.spills, 0);
}

void run_on_simulators(unsigned programs, unsigned threads, std::size_t steps) {
  for (unsigned seed = 0; seed < seeds(programs) && !Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Simulators simulators{seed % 7 != 4};
    run_program({simulators.first, simulators.second}, seed, threads, steps);
  }
}

void run_on(const Devices& devices) {
  for (unsigned seed = 0; seed < seeds(2) && !Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    run_program(devices, seed, 1, 400);
    run_program(devices, seed, 3, 150);
  }
}

TEST(BufferPrograms, AgreeWithPlainVectorsOnSimulators) { run_on_simulators(42, 1, 600); }

TEST(BufferPrograms, AgreeWithPlainVectorsOnSimulatorsFromSeveralThreads) { run_on_simulators(10, 3, 400); }

TEST(BufferPrograms, AgreeWithPlainVectorsOnTwoHostDevices) {
  run_on({make_host_device(1_GiB, 0), make_host_device(1_GiB, 1)});
}

TEST(BufferPrograms, AgreeWithPlainVectorsOnTwoRuntimesOfOneGpu) {
  TIDEMARK_NEED_GPU();
  run_on({open_device("cuda:0"), open_device("cuda:0")});
}

TEST(BufferPrograms, AgreeWithPlainVectorsOnAGpuAndAHostDevice) {
  TIDEMARK_NEED_GPU();
  run_on({open_device("cuda:0"), make_host_device(1_GiB)});
}

/// Returns whether the program got as far as that call of that device.
bool run_with_failure(unsigned seed, bool on_second, std::size_t call, Failure failure) {
  SCOPED_TRACE(fmt::format("seed {}, with call {} of simulator:{:d} failing", seed, call, on_second));
  const Simulators simulators{true};
  Simulator& failing = on_second ? *simulators.second : *simulators.first;
  const Diagnostics expected_if_the_driver_fails;
  Rig rig{{simulators.first, simulators.second}, seed};
  Actor actor{rig, seed};

  failing.fail_call(call, failure);
  for (int step = 0; step < 80; ++step) {
    const bool had_fired = failing.failure_fired();
    try {
      actor.step();
    } catch (const SystemError& error) {
      EXPECT_FALSE(had_fired) << "an earlier failure has left the runtime broken";
      EXPECT_THAT(error.what(), testing::HasSubstr("failed on request"));
    }
    if (failing.failure_fired()) rig.validate();
  }
  const bool fired = failing.failure_fired();
  failing.fail_call(0);
  actor.finish();
  rig.finish();
  return fired;
}

class FailingEachDriverCall : public testing::TestWithParam<Failure> {};
INSTANTIATE_TEST_SUITE_P(BufferPrograms, FailingEachDriverCall, testing::Values(Failure::error, Failure::out_of_memory),
                         [](const auto& run) { return run.param == Failure::error ? "error" : "out_of_memory"; });

TEST_P(FailingEachDriverCall, LosesNoDataAndLeavesTheRuntimeUsable) {
  for (unsigned seed = 0; seed < seeds(1) && !HasFailure(); ++seed) {
    for (const bool on_second : {false, true}) {
      std::size_t call = 1;
      while (!HasFailure() && run_with_failure(seed, on_second, call, GetParam())) ++call;
      EXPECT_GT(call, 20);
    }
  }
}

}  // namespace
}  // namespace tidemark::test
