// A program that knows nothing of recording, and ends in the way that its argument names.

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <thread>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/events.hpp"
#include "tidemark/runtime.hpp"

namespace {

using namespace tidemark::literals;

tidemark::Allocation static_block;
thread_local tidemark::Allocation thread_block;

struct Host {
  tidemark::Runtime runtime{{.device = "host", .limit = 64_MiB}};
  tidemark::Stream stream = runtime.make_stream();

  void churn(std::size_t rounds) {
    for (std::size_t round = 1; round <= rounds; ++round) runtime.free_raw(runtime.allocate_raw(round, stream));
  }
};

void exit_with_owners() {
  Host{}.churn(10);
  Host host;
  static_block = host.runtime.allocate(100, host.stream);
  thread_block = host.runtime.allocate(200, host.stream);
  std::thread{[&] { thread_block = host.runtime.allocate(300, host.stream); }}.join();
  static_cast<void>(host.runtime.allocate_raw(12'345, host.stream, {.label = "leak"}));
}

void die_at_oom() {
  Host host;
  const auto buffer = host.runtime.buffer<char8_t>(65_MiB, "too large");
  try {
    static_cast<void>(buffer.overwrite(host.stream));
  } catch (const tidemark::OutOfMemory&) {
    std::raise(SIGKILL);
  }
}

void fill_the_disk() {
  Host host;
  host.churn(1);  // the host device's memory is a file too, and has to grow first
  const rlimit size{.rlim_cur = 20'000, .rlim_max = 20'000};
  setrlimit(RLIMIT_FSIZE, &size);
  host.churn(50'000);
}

/// The first child uses what it has inherited, and the second starts this program again.
int have_children(const char* program) {
  Host host;
  tidemark::Allocation block = host.runtime.allocate(100, host.stream);
  int failures = 0;
  for (const bool execs : {false, true}) {
    // The recorder's threads are then idle. ASan's allocator would hang a child that was forked while one was in it.
    tidemark::events::flush();
    const pid_t child = fork();
    if (child == 0 && execs) execl(program, program, "exit", nullptr);
    if (child == 0) {
      block.reset();
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): a child has one thread
    }
    int status = -1;
    waitpid(child, &status, 0);
    failures += status != 0 ? 1 : 0;
  }
  host.churn(5);
  return failures;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "children") return have_children(argv[0]);
  if (mode == "exit") exit_with_owners();
  if (mode == "oom") die_at_oom();
  if (mode == "full") fill_the_disk();
  if (mode == "wait") {
    Host host;
    host.churn(7);
    std::this_thread::sleep_for(std::chrono::minutes{1});
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
