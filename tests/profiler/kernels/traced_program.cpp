// Obeys a command a line, and ends each answer with a line that has only a full stop. Given the path of the fake
// CUPTI, it runs on that and the host device; otherwise on the GPU.

#include <array>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/cuda.hpp"
#include "tidemark/kernels.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/scope.hpp"

#include "profiler/kernels/gpu.hpp"
#include "runtime/allocator/kernels.hpp"

namespace tidemark::test {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw SystemError{cudaGetErrorString(status)};
}

class RealGpu final : public Gpu {
 public:
  explicit RealGpu(Runtime& runtime)
      : streams_{runtime.make_stream("first"), runtime.make_stream("second")},
        block_{runtime.allocate(1_MiB, streams_[0])} {}

  void launch(std::uint64_t microseconds, std::size_t stream) override {
    launch_delay(static_cast<unsigned>(microseconds), native(streams_.at(stream)));
  }
  void upload(std::size_t bytes) override {
    const std::vector<char> host(bytes);
    check(cudaMemcpyAsync(block_.data(), host.data(), bytes, cudaMemcpyHostToDevice, native(streams_[0])));
  }
  void clear(std::size_t bytes) override { check(cudaMemsetAsync(block_.data(), 0, bytes, native(streams_[0]))); }
  void synchronize() override { check(cudaDeviceSynchronize()); }

  /// The first call captures it, for long enough that the tracer flushes meanwhile.
  void launch_graph() override {
    if (graph_ == nullptr) {
      check(cudaStreamBeginCapture(native(streams_[0]), cudaStreamCaptureModeGlobal));
      for (int node = 0; node < kernels_in_graph; ++node) launch(100, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds{250});
      cudaGraph_t captured = nullptr;
      check(cudaStreamEndCapture(native(streams_[0]), &captured));
      check(cudaGraphInstantiate(&graph_, captured));
    }
    check(cudaGraphLaunch(graph_, native(streams_[0])));
  }

 private:
  std::array<Stream, 2> streams_;
  Allocation block_;
  cudaGraphExec_t graph_ = nullptr;
};

/// The child's answer is whether it traces, whether it can be made to, and whether it has its parent's figures.
void fork_and_wait() {
  const pid_t child = fork();
  if (child == 0) {
    const Scope scope{"in the child"};
    std::cout << tracing_kernels() << trace_kernels(true) << (metrics_text().find("delay") != std::string::npos)
              << '\n';
    std::exit(0);  // NOLINT(concurrency-mt-unsafe): it has one thread
  }
  int status = 0;
  waitpid(child, &status, 0);
  std::cout << status << '\n';
}

FakeGpu* load_fake(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (library == nullptr) throw SystemError{"the fake CUPTI cannot be loaded"};
  return reinterpret_cast<decltype(&fake_gpu)>(dlsym(library, "fake_gpu"))();
}

void obey(FakeGpu* fake) {
  Runtime runtime{{.device = fake != nullptr ? "host:0" : "cuda:0"}};
  std::optional<RealGpu> real;
  Gpu& gpu = fake != nullptr ? static_cast<Gpu&>(*fake) : real.emplace(runtime);
  const Stream stream = runtime.make_stream("compute");
  std::list<Scope> scopes;
  std::list<Profiler> profilers;
  std::jthread launcher;

  std::string text;
  const auto number = [&] { return std::stoul(text); };
  const auto add = [&] {
    const ops::Tensor x = ops::from_values(runtime, std::vector<float>(1024), {1024});
    ops::add(x, x, stream);
    if (fake == nullptr) return;
    // On the host device that has launched nothing.
    const LaunchingOp op{"add", stream.name()};
    fake->launch(10, 0);
  };
  const std::map<std::string, std::function<void()>> commands{
      {"on", [] { std::cout << trace_kernels(true) << '\n'; }},
      {"off", [] { std::cout << trace_kernels(false) << '\n'; }},
      {"tracing", [] { std::cout << tracing_kernels() << '\n'; }},
      {"flush", flush_kernels},
      {"profiler", [&] { profilers.emplace_back(ProfilerOptions{.kernels = text == "on"}); }},
      {"plain-profiler", [&] { profilers.emplace_back(); }},
      {"end-profiler", [&] { profilers.pop_back(); }},
      {"push", [&] { scopes.emplace_back(text); }},
      {"pop", [&] { scopes.pop_back(); }},
      {"launch", [&] { gpu.launch(number(), 0); }},
      {"launch-beside", [&] { gpu.launch(number(), 1); }},
      {"launch-in-thread",
       [&] {
         std::jthread{[&, path = current_scope()] {
           const ResumedScope resumed{path};
           gpu.launch(number(), 0);
         }}.join();
       }},
      {"keep-launching",
       [&] {
         launcher = std::jthread{[&](const std::stop_token& stop) {
           while (!stop.stop_requested()) gpu.launch(1, 1);
         }};
       }},
      {"upload", [&] { gpu.upload(number()); }},
      {"clear", [&] { gpu.clear(number()); }},
      {"graph", [&] { gpu.launch_graph(); }},
      {"add", add},
      {"sync", [&] { gpu.synchronize(); }},
      {"metrics", [] { std::cout << metrics_text(); }},
      {"fork", fork_and_wait},
      {"exit", [] { std::exit(0); }},  // NOLINT(concurrency-mt-unsafe): as careless programs do
      {"enabled", [&] { std::cout << fake->enabled() << '\n'; }},
      {"drop", [&] { fake->drop(number()); }},
  };
  for (std::string line; std::getline(std::cin, line); std::cout << ".\n" << std::flush) {
    const std::size_t space = line.find(' ');
    text = space == std::string::npos ? "" : line.substr(space + 1);
    commands.at(line.substr(0, space))();
  }
  while (!scopes.empty()) scopes.pop_back();
}

}  // namespace
}  // namespace tidemark::test

int main(int argc, char** argv) {
  try {
    tidemark::test::obey(argc > 1 ? tidemark::test::load_fake(argv[1]) : nullptr);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
