#include <exception>
#include <iostream>

#include <benchmark/benchmark.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "buffers/cases.hpp"
#include "case.hpp"

namespace tidemark::bench {
namespace {

int run(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const Profiler profiler;
  const auto device = open_device("cuda:0");
  const DeviceBinding binding{device};
  benchmark::AddCustomContext("device", device->info().name + ", " + device->info().model);

  // Odd counts, so that there is a middle one.
  add_case("upload", 21, upload);
  add_case("download", 21, download);
  add_case("cycle", 5, cycle);
  add_case("access/read", 21, [](benchmark::State& state) { current_access(state, false); });
  add_case("access/write", 21, [](benchmark::State& state) { current_access(state, true); });
  add_case("workspace", 21, workspace_allocation);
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
