#include <exception>
#include <filesystem>
#include <iostream>
#include <list>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <benchmark/benchmark.h>
#include <dlfcn.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "case.hpp"
#include "cases.hpp"
#include "thrust_cases.hpp"
#include "tidemark_contender.hpp"

namespace tidemark::bench {
namespace {

namespace fs = std::filesystem;

MakeContender load_module(const fs::path& path, const std::string& variant) {
  void* const module = dlopen(fs::absolute(path).c_str(), RTLD_NOW);
  void* const entry = module != nullptr ? dlsym(module, "make_module_contender") : nullptr;
  if (entry == nullptr) throw std::runtime_error{dlerror()};  // NOLINT(concurrency-mt-unsafe): there is one thread
  return [make = reinterpret_cast<decltype(&make_module_contender)>(entry), variant](const Setup& setup) {
    return std::unique_ptr<Contender>{make(variant.c_str(), setup)};
  };
}

MakeContender choose(const std::string& contender, const std::string& variant) {
  if (contender == "tidemark") {
    return
        [device = current_device()](const Setup& setup) { return std::make_unique<TidemarkContender>(device, setup); };
  }
#if TIDEMARK_CUDA
  if (contender == "cuda-async") return make_cuda_async;
#endif
  return load_module(contender, variant);
}

// The cases keep references to `make` and `trace`.

void add_trace_cases(const MakeContender& make, const std::string& name, const replay::Trace& trace) {
  add_case("replay/" + name, 3, [&](benchmark::State& state) { replay_trace(state, make, trace); });
  add_case("least_limit/" + name, 1, [&](benchmark::State& state) { find_least_limit(state, make, trace); });
  for (const int percent : limit_steps) {
    add_case("limit/" + name + "/" + std::to_string(percent), 1,
             [&, percent](benchmark::State& state) { replay_under_limit(state, make, trace, percent); });
  }
}

void add_tidemark_trace_cases(const std::string& name, const replay::Trace& trace) {
  add_case("interfaces/" + name, 5, [&](benchmark::State& state) { replay_through_interfaces(state, trace); });
  add_case("recorded/" + name, 5, [&](benchmark::State& state) { replay_recorded(state, trace); });
}

void add_tidemark_cases() {
  add_case("interface_pairs", 1, small_pairs_through_interfaces)->Arg(1)->Arg(8);
  const auto add_holes = [](const std::string& name, std::size_t smallest, std::size_t sizes) {
    add_case("host_holes/" + name, 5, [=](benchmark::State& state) {
      among_holes(state, smallest, sizes);
    })->ArgsProduct({{10, 1024, 65'536}});
  };
  add_holes("equal", 4_KiB, 1);
  add_holes("small", 512, 64);
  add_holes("large", 1_MiB + 512, 1024);
}

#if TIDEMARK_CUDA
void add_thrust_case(const MakeContender& make, const std::string& name, double (*time)(Contender&, std::size_t)) {
  add_case("thrust/" + name, 1,
           [&make, time](benchmark::State& state) {
             const std::unique_ptr<Contender> contender = make({});
             for ([[maybe_unused]] auto iteration : state) {
               state.counters["ns_per_call"] = 1e9 * time(*contender, static_cast<std::size_t>(state.range()));
             }
           })
      ->Arg(1 << 10)
      ->Arg(1 << 24);
}
#endif

int run(int argc, char** argv) {
  std::string contender = "tidemark";
  std::string variant;
  std::vector<fs::path> paths;
  static CLI::App app{"Measure one allocator. compare.py runs this for each and prints the comparison."};
  app.add_option("--contender", contender, "tidemark, cuda-async, or the path of a module")->capture_default_str();
  app.add_option("--variant", variant, "which of the module's allocators");
  const CLI::Option* only_device = app.add_flag("--print-device", "only say which device it would use");
  app.add_option("TRACE", paths, "RMM allocation logs to replay");
  app.footer("Google Benchmark's flags work too, such as --benchmark_filter=REGEX and --benchmark_format=json.");
  benchmark::Initialize(&argc, argv, [] { std::cout << app.help(); });  // it takes --help for itself
  CLI11_PARSE(app, argc, argv);

  const Profiler profiler;
  const MakeContender make = choose(contender, variant);
  const std::string device = make({})->device();
  if (*only_device) {
    std::cout << device << '\n';
    return 0;
  }
  benchmark::AddCustomContext("device", device);
  const bool ours = contender == "tidemark";

  std::list<replay::Trace> traces;
  for (const fs::path& path : paths) {
    const replay::Trace& trace = traces.emplace_back(replay::read_trace(path));
    add_trace_cases(make, path.filename(), trace);
    if (ours) add_tidemark_trace_cases(path.filename(), trace);
  }
  add_case("streams", 3, [&](benchmark::State& state) { among_streams(state, make); })->Arg(1)->Arg(32)->Arg(1024);
  add_case("pairs", 1, [&](benchmark::State& state) { small_pairs(state, make); })->Arg(1)->Arg(8);
  if (ours) add_tidemark_cases();
#if TIDEMARK_CUDA
  if (device.starts_with("cuda")) {
    add_thrust_case(make, "scan", time_thrust_scan);
    add_thrust_case(make, "vector", time_thrust_vector);
  }
#endif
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
