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
#include "tidemark_contender.hpp"

namespace tidemark::bench {
namespace {

namespace fs = std::filesystem;

MakeContender load_module(const fs::path& path) {
  void* const module = dlopen(fs::absolute(path).c_str(), RTLD_NOW);
  void* const entry = module != nullptr ? dlsym(module, "make_module_contender") : nullptr;
  if (entry == nullptr) throw std::runtime_error{dlerror()};  // NOLINT(concurrency-mt-unsafe): there is one thread
  return [make = reinterpret_cast<decltype(&make_module_contender)>(entry)](std::size_t streams) {
    return std::unique_ptr<Contender>{make(streams)};
  };
}

MakeContender choose(const std::string& contender) {
  if (contender == "tidemark") {
    return [device = current_device()](std::size_t streams) {
      return std::make_unique<TidemarkContender>(device, streams);
    };
  }
#if TIDEMARK_CUDA
  if (contender == "cuda-async") return make_cuda_async;
#endif
  return load_module(contender);
}

int run(int argc, char** argv) {
  std::string contender = "tidemark";
  std::vector<fs::path> paths;
  static CLI::App app{"Measure one allocator. compare.py runs this for each and prints the comparison."};
  app.add_option("--contender", contender, "tidemark, cuda-async, or the path of a module")->capture_default_str();
  app.add_option("TRACE", paths, "RMM allocation logs to replay");
  app.footer("Google Benchmark's flags work too, such as --benchmark_filter=REGEX and --benchmark_format=json.");
  benchmark::Initialize(&argc, argv, [] { std::cout << app.help(); });  // it takes --help for itself
  CLI11_PARSE(app, argc, argv);

  const Profiler profiler;
  const MakeContender make = choose(contender);
  benchmark::AddCustomContext("device", make(1)->device());
  const bool ours = contender == "tidemark";

  std::list<replay::Trace> traces;
  for (const fs::path& path : paths) {
    const replay::Trace& trace = traces.emplace_back(replay::read_trace(path));
    const std::string name = path.filename();
    add_case("replay/" + name, 5, [&](benchmark::State& state) { replay_trace(state, make, trace); });
    if (!ours) {
      add_case("limit/" + name, 1, [&](benchmark::State& state) { replay_in_least_memory(state, make, trace); });
      continue;
    }
    add_case("limit/" + name, 1, [&](benchmark::State& state) { replay_under_limit(state, trace); });
    add_case("recorded/" + name, 5, [&](benchmark::State& state) { replay_recorded(state, trace); });
  }
  add_case("pairs", 1, [&](benchmark::State& state) { small_pairs(state, make); })->Arg(1)->Arg(8);
  if (ours) {
    const std::vector<std::int64_t> holes{10, 1024, 65'536};
    add_case("host_holes/equal", 5, [](benchmark::State& state) {
      among_holes(state, 4_KiB, 1);
    })->ArgsProduct({holes});
    add_case("host_holes/small", 5, [](benchmark::State& state) { among_holes(state, 512, 64); })->ArgsProduct({holes});
    add_case("host_holes/large", 5, [](benchmark::State& state) {
      among_holes(state, 1_MiB + 512, 1024);
    })->ArgsProduct({holes});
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
