#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "ops/cases.hpp"

namespace tidemark::bench {
namespace {

/// Arguments that Google Benchmark does not take name bandwidth cases, to run in place of all the usual ones.
int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::vector<std::string> chosen{argv + 1, argv + argc};

  const Profiler profiler;
  Runtime runtime{{.device = "cuda:0"}};
  const Stream stream = runtime.make_stream();
  benchmark::AddCustomContext("device", runtime.device().info().name + ", " + runtime.device().info().model);

  for (const LibraryCase& each : chosen.empty() ? library_cases() : std::vector<LibraryCase>{}) {
    add_case(each.name, each.trials, [&stream, each](benchmark::State& state) { each.run(state, stream); });
  }
  for (const std::string& name : chosen.empty() ? usual_bandwidth_cases() : chosen) {
    add_case(name, 3, [&stream, name](benchmark::State& state) { bandwidth(state, name, stream); });
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace
}  // namespace tidemark::bench

int main(int argc, char** argv) {
  try {
    return tidemark::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
