// The socket, and viewers that behave well or badly.

#include <chrono>
#include <fstream>
#include <optional>
#include <string>
#include <thread>

#include <gmock/gmock.h>
#include <unistd.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "profiler/events/reader.hpp"
#include "runtime/allocator/simulated.hpp"

namespace tidemark::test {
namespace {

namespace fs = std::filesystem;

class Attach : public testing::Test {
 protected:
  static bool eventually(const std::function<bool()>& holds) {
    for (int tries = 0; tries < 10'000 && !holds(); ++tries) std::this_thread::sleep_for(std::chrono::milliseconds{2});
    return holds();
  }

  static int recorder_threads() {
    int count = 0;
    for (const fs::directory_entry& task : fs::directory_iterator{"/proc/self/task"}) {
      std::string name;
      std::ifstream{task.path() / "comm"} >> name;
      count += name == "tidemark-record" || name == "tidemark-sample" ? 1 : 0;
    }
    return count;
  }

  static auto has_seen(const NoisyHeap& heap) {
    return [&](const recording::HeapModel& model) {
      return figures_of(model, NoisyHeap::kind).frees == heap.allocations();
    };
  }

  const TemporaryFolder parent;
  const fs::path folder = parent.path() / "sockets";
  const fs::path socket = folder / (std::to_string(getpid()) + ".socket");
  const ScopedVariable variable{"TIDEMARK_SOCKET_FOLDER", folder.c_str()};
};

TEST_F(Attach, NothingIsOpenedOrStartedUnasked) {
  const Profiler profiler;
  const Runtime runtime{make_host_device(1_GiB), {}};
  EXPECT_FALSE(profiler.socket_path());
  EXPECT_FALSE(fs::exists(folder));
  EXPECT_TRUE(eventually([] { return recorder_threads() == 0; }));
}

TEST_F(Attach, TheSocketIsTheOwnersAloneAndGoesWithTheLastProfiler) {
  {
    const Profiler first{{.attach = true}};
    EXPECT_EQ(Profiler{{.attach = true}}.socket_path(), socket);
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(socket).permissions(), fs::perms::owner_read | fs::perms::owner_write);
    EXPECT_EQ(recorder_threads(), 1);
  }
  EXPECT_FALSE(fs::exists(socket));
  EXPECT_TRUE(eventually([] { return recorder_threads() == 0; }));
}

TEST_F(Attach, AFolderThatOthersCouldTamperWithIsRefused) {
  const auto refusal = [] { return message_of<InvalidInput>([] { return Profiler{{.attach = true}}; }); };
  fs::create_directory_symlink(parent.path(), folder);
  EXPECT_THAT(refusal(), testing::HasSubstr("is a link"));
  fs::remove(folder);
  fs::create_directory(folder);
  fs::permissions(folder, fs::perms::all);
  EXPECT_THAT(refusal(), testing::HasSubstr("other users can write"));
  const ScopedVariable deep{"TIDEMARK_SOCKET_FOLDER", (folder / std::string(120, 'x')).c_str()};
  EXPECT_THAT(refusal(), testing::HasSubstr("too long"));
}

TEST_F(Attach, ViewersSeeTheWholeHeapAndEventsFlowOnlyWhileTheyWatch) {
  std::optional<Profiler> profiler{ProfilerOptions{.attach = true}};
  Runtime runtime{make_host_device(1_GiB), {}};
  const Stream stream = runtime.make_stream();
  const auto has_blocks = [](std::uint64_t count) {
    return [count](const recording::HeapModel& model) { return figures_of(model).live_blocks == count; };
  };
  const Allocation before = runtime.allocate(100, stream);
  EXPECT_FALSE(events::wanted());
  {
    Reader first{socket};
    expect_same_figures(first.read_until(has_blocks(1)), runtime);
    const Allocation meanwhile = runtime.allocate(4_MiB, stream);
    Reader second{socket};
    expect_same_figures(second.read_until(has_blocks(2)), runtime);
    expect_same_figures(first.read_until(has_blocks(2)), runtime);
  }
  EXPECT_TRUE(eventually([] { return !events::wanted(); }));

  Reader last{socket};
  expect_same_figures(last.read_until(has_blocks(1)), runtime);
  last.read_until([](const recording::HeapModel& model) { return !model.series().empty(); });
  profiler.reset();
  EXPECT_TRUE(last.read().ended());
}

TEST_F(Attach, AStalledViewerMissesEventsAndStartsAfreshWhileOthersMissNone) {
  const Profiler profiler{{.attach = true}};
  NoisyHeap heap;
  heap.churn(1);
  Reader keen{socket};
  Reader stalled{socket};
  std::optional<Reader> vanishing{socket};
  for (Reader* reader : {&keen, &stalled, &*vanishing}) reader->read_until(has_seen(heap));

  for (int round = 0; round < 8; ++round) {
    heap.churn(50'000);  // over 1 MiB, of which 8 are kept for a viewer
    if (round == 2) vanishing.reset();
    keen.read_until(has_seen(heap));
  }
  stalled.read_until(has_seen(heap));
  EXPECT_EQ(keen.starts(), 1);
  EXPECT_EQ(stalled.starts(), 2);
  EXPECT_EQ(keen.read().dropped(), 0);
}

}  // namespace
}  // namespace tidemark::test
