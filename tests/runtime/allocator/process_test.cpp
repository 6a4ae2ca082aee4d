// The runtime as a guest in somebody's process: fork and exit.

#include "support/process.hpp"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <iterator>
#include <memory>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/devices.hpp"

#include "runtime/allocator/simulated.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

void expect_clean_exits(const char* device, int runs) {
  const ScopedVariable capacity{"TIDEMARK_HOST_CAPACITY", "256MiB"};
  for (int attempt = 0; attempt < runs; attempt += 8) {
    std::vector<std::unique_ptr<Process>> batch;
    while (batch.size() < 8) {
      batch.push_back(
          std::make_unique<Process>(std::vector<std::string>{prefix() / "libexec/tidemark/exit_with_owners", device}));
    }
    for (const auto& process : batch) ASSERT_THAT(process->wait(), testing::FieldsAre(0, "", ""));
  }
}

TEST(Exit, StaticAndThreadLocalOwnersExitCleanly) { expect_clean_exits("host", 200); }

TEST(Exit, StaticAndThreadLocalOwnersExitCleanlyOnAGpu) {
  TIDEMARK_NEED_GPU();
  const auto parse = [](std::string_view text) { return std::stoi(std::string{text}); };
  // Each run spends about half a second starting the driver.
  expect_clean_exits("cuda", from_environment("TIDEMARK_TEST_GPU_EXITS", parse).value_or(8));
}

void expect_children_are_safe(std::shared_ptr<Device> device) {
  auto runtime = std::make_unique<Runtime>(std::move(device), RuntimeOptions{.limit = 64_MiB});
  auto stream = std::make_unique<Stream>(runtime->make_stream());
  Allocation small = runtime->allocate(4_KiB, *stream);
  Allocation large = runtime->allocate(4_MiB, *stream);

  // This thread holds one of the allocator's locks at nearly every moment, so some child is born with it taken.
  runtime->allocate(48_MiB, *stream).reset();  // so that it stays far from the peak, and from any recount
  std::atomic<bool> warm{false};
  const std::jthread churn{[&](const std::stop_token& stop) {
    for (int round = 0; !stop.stop_requested(); round = std::min(round + 1, 10)) {
      for (const std::size_t bytes : {4_KiB, 4_MiB}) runtime->allocate(bytes, *stream).reset();
      if (round == 10) warm = true;
    }
  }};
  // From then on it calls no malloc, whose lock a sanitizer does not hand over to a child.
  while (!warm) std::this_thread::yield();
  for (int attempt = 0; attempt < 20; ++attempt) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      small.reset();
      large.reset();
      const std::string message = message_of<SystemError>([&] { return runtime->allocate(1, *stream); });
      stream.reset();
      runtime.reset();
      _exit(message.find("forked") != std::string::npos ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
  EXPECT_GE(runtime->stats().bytes.requested, 4_MiB + 4_KiB);
}

TEST(Fork, InAChildFreeDoesNothingAndAllocateSaysWhyItCannot) { expect_children_are_safe(make_host_device(256_MiB)); }

TEST(Fork, TheSameHoldsOnAGpu) {
  TIDEMARK_NEED_GPU();
  expect_children_are_safe(open_device("cuda:0"));
}

TEST(Guest, ARuntimeStartsNoThreadUnasked) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, std::filesystem::directory_iterator{});
  };
  const auto before = threads();
  Runtime runtime{make_host_device(256_MiB), {}};
  const Allocation block = runtime.allocate(4_MiB, runtime.make_stream());
  EXPECT_LE(threads(), before);
}

}  // namespace
}  // namespace tidemark::test
