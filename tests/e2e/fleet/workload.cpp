// A process for Prometheus to scrape, with every metric that there is.
//
//   fleet_workload TRIGGER [WORKSPACES]
//
// It is healthy until the file TRIGGER exists, and from then on has every fault that there is an alert for. After its
// first step it prints where it serves its metrics, or an empty line. It ends with its standard input.

#include <array>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <poll.h>
#include <unistd.h>

#include "tidemark/checks.hpp"
#include "tidemark/constant_cache.hpp"
#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/settings.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/workspace.hpp"

#include "watched.hpp"

namespace tidemark::test {
namespace {

/// Its faults are a leak, which also makes its cache miss, a buffer that bounces, and a workspace that overflows.
class Training {
 public:
  explicit Training(int workspaces) {
    ops::configure(runtime_, {.device_timing = ops::DeviceTiming::every_call});
    for (int i = 0; i < workspaces; ++i) workspaces_.emplace_back(runtime_, "layer " + std::to_string(i));
  }

  void step(bool faulty) {
    // So that a moment's health outweighs a long fault in the hit rate's past.
    for (int layer = 0; layer < (faulty ? 1 : 200); ++layer) runtime_.allocate(4_MiB, stream_, "activations").reset();
    if (faulty) {
      history_.push_back(runtime_.allocate(2_MiB, stream_, "history"));
      scores_.write(host)[0] += 1;
    }

    constants_.get(std::array{1.0F, 2.0F}, stream_);
    ops::fill(ops::Tensor{scores_}.slice(0, 0, 1), 1, stream_);
    ops::dense(ops::Tensor{scores_, {8, 8}}.transpose(), stream_);
    const WorkspaceScope scope = workspaces_.at(0).enter(stream_);
    check_locality(scope.allocate(faulty ? 64_KiB : 1_KiB), 1_KiB, stream_);
  }

 private:
  Runtime runtime_{{.device = "host:0"}};
  Stream stream_ = runtime_.make_stream();
  Buffer<float> scores_ = runtime_.buffer<float>(64, {.zeroed = true});
  ConstantCache constants_{runtime_};
  std::vector<Workspace> workspaces_;
  std::vector<Allocation> history_;
};

/// It is nearly full, and idle. Its faults are to ask for more, and to mistake host memory for the device's.
class Serving {
 public:
  void step(bool faulty) {
    if (!faulty) return;
    const Allocation request = runtime_.allocate(1_KiB, stream_, "request");
    try {
      runtime_.allocate(8_MiB, stream_, "reply").reset();
    } catch (const OutOfMemory& refusal) {
      const std::string reply = refusal.what();
      check_locality(reply.data(), reply.size(), stream_);
    }
  }

 private:
  Runtime runtime_{{.device = "host:1", .limit = 64_MiB}};
  Stream stream_ = runtime_.make_stream();
  Allocation sessions_ = runtime_.allocate(60_MiB, stream_, "sessions");
};

/// Its fault is to sweep three buffers through room for two.
class Sweeping {
 public:
  void step(bool faulty) {
    const auto values = chunks_.at(faulty ? ++turn_ % chunks_.size() : 0).read(stream_);
    stream_.synchronize();
  }

 private:
  Buffer<float> make_chunk() { return runtime_.buffer<float>(2_MiB / sizeof(float), {.zeroed = true}); }

  Runtime runtime_{{.device = "host:2", .limit = 5_MiB}};
  Stream stream_ = runtime_.make_stream();
  std::array<Buffer<float>, 3> chunks_{make_chunk(), make_chunk(), make_chunk()};
  std::size_t turn_ = 0;
};

/// One of its models sleeps, which is no fault. Its fault is a limit that the other does not fit in.
class Overflowing {
 public:
  Overflowing() { runtime_.sleep({.keep = {"model"}}); }

  void step(bool faulty) {
    if (!faulty) return;
    // It comes and goes, so that memory moves both ways.
    runtime_.set_limit(++turn_ % 8 == 0 ? 32_MiB : 8_MiB);
  }

 private:
  Runtime runtime_{{.device = "host:3", .limit = 32_MiB, .overflow = 64_MiB}};
  Stream stream_ = runtime_.make_stream();
  Allocation model_ = runtime_.allocate(12_MiB, stream_, "model");
  Allocation spare_ = runtime_.allocate(4_MiB, stream_, "spare");
  std::size_t turn_ = 0;
};

/// Paces the steps too.
bool input_has_ended() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 50) > 0;
}

void run(const std::filesystem::path& trigger, int workspaces) {
  const Profiler profiler;
  Watched watched;
  Training training{workspaces};
  Serving serving;
  Sweeping sweeping;
  Overflowing overflowing;
  const auto step = [&] {
    const bool faulty = std::filesystem::exists(trigger);
    watched.step(faulty);
    training.step(faulty);
    serving.step(faulty);
    sweeping.step(faulty);
    overflowing.step(faulty);
  };

  step();
  std::cout << profiler.metrics_address().value_or("") << '\n' << std::flush;
  while (!input_has_ended()) step();
}

}  // namespace
}  // namespace tidemark::test

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments{argv + 1, argv + argc};
    tidemark::test::run(arguments.at(0), arguments.size() > 1 ? std::stoi(arguments[1]) : 1);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
